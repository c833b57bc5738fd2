"""kinemap demo."""

import shlex
from itertools import islice

from kinemap.cli.commands import Json, Seed, app, examples
from kinemap.cli.output import say
from kinemap.cli.session import connect
from kinemap.cli.verdicts import report_alignment

NAME = "demo"
TICKETS = 2000
LONGEST = 100  # tickets end by themselves well before this
QUESTIONS = {
    "Which law takes a ticket from Assigned to Closed?": "between demo Assigned Closed -k 3",
    "Where does `escalate` happen?": "endpoints demo escalate -k 3",
    "What lies near Waiting in the common space?": "nearest demo Waiting -k 4",
    "Which states did a ticket pass through, given only its actions?": "translate demo assign start_work resolve close",
}


@app.command(epilog=examples("demo"))
def demo(seed: Seed = 0, as_json: Json = False) -> None:
    """See it work on a generated help desk, from two logs to queries."""
    from kinemap.v1 import runs_pb2, world_pb2

    walks = world_pb2.Simulation(walks=TICKETS, min_length=LONGEST, max_length=LONGEST, clock=world_pb2.Clock())
    log = runs_pb2.LogSource(simulate=world_pb2.SimulateLogRequest(simulation=walks))
    world = world_pb2.GenerateWorldRequest(preset=world_pb2.PRESET_TICKETS)
    if not as_json:
        say(f"A help desk logged the states of {TICKETS:,} tickets, and the actions on {TICKETS:,} others.")
        say("The logs share no key, and the spelling of the names is not used.")
    with connect() as client:
        request = runs_pb2.RunPipelineRequest(world=world, states=log, laws=log)
        run = client.run_pipeline(request, name=NAME, seed=seed, force=True)
        if as_json:
            return report_alignment(client, run, as_json=True)
        for field in "states", "laws":
            say()
            say(f"The first {field}:")
            for sequence in islice(client.log(run.inputs[field]), 3):
                say("  " + ", ".join(sequence))
        say()
        report_alignment(client, run, as_json=False)
    for question, command in QUESTIONS.items():
        say()
        say(question)
        say(f"$ kinemap {command}")
        app(shlex.split(command), standalone_mode=False)
    return None
