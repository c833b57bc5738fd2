"""Seeded odd requests and files, for every call in the protos. None may end as INTERNAL or UNKNOWN, or return NaN."""

import gzip
import math
import random
from contextlib import suppress

import grpc
import pytest
from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor import FieldDescriptor as Field

from kinemap import KinemapError, app
from kinemap.v1.common_pb2 import File
from tests import planted
from tests.processes import AUTHORIZATION, ROOT

REQUESTS = 60
STARTED_RUNS = 8  # of each call, as each costs a process
REFUSALS = {"INVALID_ARGUMENT", "NOT_FOUND", "FAILED_PRECONDITION", "RESOURCE_EXHAUSTED"}
SERVICES = [descriptor_pool.Default().FindServiceByName(service.full_name) for service in app.all_services()]
# These would take away the runs that the other calls are aimed at, or are long by design.
SPARED = {"DeleteRun", "CollectGarbage", "Reproduce"}
METHODS = [method for service in SERVICES for method in service.methods if method.name not in SPARED]

ODD_TEXTS = ["", " ", "\0", "é😀", "../../x", "%s{0}", "'; --", "x" * 20_000, "-1", "1", "none", "run-0123456789abcdef"]
TOKENS = ["New", "Assigned", "Closed", "assign", "close", "state", "law", "ann", "parent", "csv", "a.csv", "a.jsonl"]
FORMULAS = ["parent(ann, bob)", "parent(?x, ?y)", "forall x: x = x", "not " * 500 + "p(a)", "p(", "(" * 500]
NUMBERS = [0, 1, 1, 2, 3, 7, 2**31 - 1]
FRACTIONS = [0.0, 0.5, 0.5, 1.0, 2.0, -1.0, 1e-300, 1e38, math.inf, math.nan]
SAMPLES = {
    "a.csv": b"case,status,time\n1,New,2024-01-01\n1,Closed,2024-01-02\n2,New,2024-01-03\n2,Assigned,2024-01-04\n",
    "a.jsonl": b'["New", "Closed"]\n["New", "Assigned", "New"]\n',
    "a.xes": b'<log><trace><event><string key="concept:name" value="a"/></event></trace></log>',
    "a.vec": b"3 2\nNew 1 0\nClosed 0 1\nb 1 1\n",
    "a.dot": b'digraph { a -> b [label="go"]; b -> a }',
    "a.tsv": b"assign\tNew\tAssigned\nann\tparent\tbob\n",
    "a.kb": b"parent(ann, bob)\nforall x y: parent(x, y) -> not parent(y, x)\n",
    "a.p": b"fof(a, axiom, p(a)).\nfof(b, conjecture, ? [X] : p(X)).\n",
}


@pytest.fixture(scope="module")
def targets(client):
    """Runs of many kinds, by the names of the fields that usually take them."""
    aligned = client.align(planted.state_log(), planted.law_log())
    spaces = [aligned.id, aligned.inputs["state_space"], aligned.inputs["law_space"]]
    logs = [aligned.inputs["states"], aligned.inputs["laws"]]
    base = client.kb.create(ROOT / "examples/family.kb").id
    others = [client.generate().id, client.map(*spaces[1:]).id, client.check(aligned, logs[0]).id, base]
    by_field = {field: [run] for field, run in aligned.inputs.items()}
    by_field |= {"log": logs, "world": others[:1], "alignment": spaces[:1], "base": [base], "knowledge_base": [base]}
    return by_field | {"run": [aligned.id] * 6 + spaces + logs + others}


class Oddity:
    """Mostly sensible values, so that requests get past the first check."""

    def __init__(self, seed, targets):
        self.rng = random.Random(seed)
        self.targets = targets

    def fill(self, message, depth=0):
        if isinstance(message, File):
            message.name = self.rng.choice(list(SAMPLES))
            message.content = self.damaged(SAMPLES[message.name])
            return message
        for field in message.DESCRIPTOR.fields:
            needed = field.name in self.targets or field.name in ("file", "level")
            if field.name == "options" or depth > 3 or self.rng.random() > (0.9 if needed else 0.35):
                continue
            content = getattr(message, field.name)
            for _ in range(self.rng.choice([1, 2, 3]) if field.is_repeated else 1):
                if hasattr(content, "items"):
                    key, value = map(self.value, field.message_type.fields)
                    content[key] = value
                elif field.type == Field.TYPE_MESSAGE:
                    self.fill(content.add() if field.is_repeated else content, depth + 1).SetInParent()
                elif field.is_repeated:
                    content.append(self.value(field))
                else:
                    setattr(message, field.name, self.value(field))
        return message

    def value(self, field):
        if field.type == Field.TYPE_STRING:
            usual = self.targets.get(field.name) or (FORMULAS if "formula" in field.name else TOKENS)
            return self.rng.choice(usual if self.rng.random() < 0.85 else ODD_TEXTS)
        if field.type == Field.TYPE_BYTES:
            return self.rng.choice([b"\0" * 256, b"\xff" * 256, b"\x7f" * 256, self.rng.randbytes(256), b"abc"])
        if field.type == Field.TYPE_ENUM:
            return self.rng.choice([*field.enum_type.values_by_number] * 3 + [99])
        if field.type in (Field.TYPE_DOUBLE, Field.TYPE_FLOAT):
            return self.rng.choice(FRACTIONS)
        return True if field.type == Field.TYPE_BOOL else self.rng.choice(NUMBERS)

    def damaged(self, content):
        cut = self.rng.randrange(len(content))
        spliced = content[:cut] + self.rng.randbytes(2) + content[cut:]
        return self.rng.choice([content, content, content[:cut], spliced, gzip.compress(content)[:-3], b""])


def floats_in(message):
    for field, content in message.ListFields():
        values = content.values() if hasattr(content, "items") else content if field.is_repeated else [content]
        for value in values:
            yield from floats_in(value) if hasattr(value, "ListFields") else [value] * isinstance(value, float)


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
def test_odd_requests_are_answered_or_refused(server, client, targets, method):
    oddity = Oddity(method.name, targets)
    request_type, reply_type = map(message_factory.GetMessageClass, (method.input_type, method.output_type))
    started = {}
    with grpc.insecure_channel(server.address) as channel:
        path = f"/{method.containing_service.full_name}/{method.name}"
        call = channel.stream_stream(path, request_type.SerializeToString, reply_type.FromString)
        for _ in range(REQUESTS):
            request = oddity.fill(request_type())
            try:
                replies = list(call(iter([request]), metadata=AUTHORIZATION))
            except grpc.RpcError as error:
                assert error.code().name in REFUSALS, f"{error.details()}\n{str(request)[:2000]}"
                continue
            assert all(math.isfinite(number) for reply in replies for number in floats_in(reply)), request
            if "options" in method.input_type.fields_by_name:
                started[replies[0].run.id] = request
                if len(started) == STARTED_RUNS:
                    break

    for run_id, request in started.items():
        with suppress(KinemapError):
            client.wait(run_id)
        error = client.get_run(run_id).error
        assert error.status in {"", *REFUSALS}, f"{error.message}\n{str(request)[:2000]}"
