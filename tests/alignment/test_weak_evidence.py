"""Columns and times that link only together, keys that several cases share, and coincidences that look alike."""

import random
from itertools import accumulate, product

import pytest

from kinemap.client.runs import result_of
from kinemap.v1.alignment_pb2 import AlignResult
from kinemap.v1.common_pb2 import TRUST_RELIABLE
from kinemap.v1.linking_pb2 import LINK_BASIS_COLUMNS
from kinemap.v1.updates_pb2 import NewAction
from tests.alignment.test_separate_systems import DAY, HOUR, MINUTE, aligned, written


def history(rng):
    steps = ["New", *["Work", "Wait"] * rng.randrange(3), "Done"]
    waits = [rng.uniform(0, 100 * DAY), *(rng.expovariate(1 / (2 * DAY)) for _ in steps[1:])]
    return list(zip(accumulate(waits), steps, strict=True))


class Logs:
    def __init__(self, seed=0):
        self.rng, self.statuses, self.actions = random.Random(seed), [], []

    def name(self):
        return self.rng.randbytes(6).hex()

    def case(self, events, value):
        name = self.name()
        self.statuses += [{"case": name, "at": at, "status": step, "mine": value} for at, step in events]
        return name

    def unit(self, events, value, early=0):
        name = self.name()
        for at, step in events:
            row = {"case": name, "at": at - self.rng.uniform(0, early), "action": f"to {step}", "theirs": value}
            self.actions.append(row)
        return name

    def links(self, client, folder):
        run = client.align(written(folder / "statuses.csv", self.statuses), written(folder / "audit.csv", self.actions))
        if not result_of(run, AlignResult).linked_cases:
            return set()
        return merged_pairs(client, run)


def merged_pairs(client, run):
    return set(client.cases_frame(run).query("merged")[["state_case", "law_case"]].itertuples(index=False))


@pytest.mark.parametrize(("customers", "words"), [(50, 1), (1000, 1), (300, 2)])
def test_a_customer_and_a_day_link_together_though_neither_does_alone(client, tmp_path, customers, words):
    logs, planted = Logs(), set()
    names = [" ".join(f"n{logs.name()}" for _ in range(words)) for _ in range(customers)]
    for number in range(1000):
        events, customer = history(logs.rng), logs.rng.choice(names)
        pair = number % 4 != 1 and logs.case(events, customer), number % 4 and logs.unit(events, customer, DAY)
        planted |= {pair} if all(pair) else set()
    found = logs.links(client, tmp_path)
    assert len(found & planted) >= 0.95 * max(len(found), len(planted))


@pytest.mark.parametrize("shared", [0, 0.3])
def test_a_customers_number_mail_and_phone_are_one_piece_of_evidence(client, tmp_path, shared):
    logs, planted = Logs(), set()
    details = {logs.name(): {"mail": logs.name(), "phone": logs.name()} for _ in range(1500)}
    for _ in range(1000):
        events, customer = history(logs.rng), logs.rng.choice([*details])
        if logs.rng.random() < shared:
            planted.add((logs.case(events, customer), logs.unit(events, customer, 5)))
        else:
            logs.rng.choice([logs.case, logs.unit])(events, customer)
    for row in logs.statuses + logs.actions:
        row |= details[row.get("mine") or row["theirs"]]
    assert logs.links(client, tmp_path) == planted


def customers_once(count, are_one):
    logs, pairs, details = Logs(), set(), {}
    for _ in range(count):
        events, other, customer = history(logs.rng), history(logs.rng), logs.name()
        steps = [(other[0][0] + at - events[0][0], step) for at, step in events] if are_one else other
        pairs.add((logs.case(events, customer), logs.unit(steps, customer)))
        details[customer] = {"mail": logs.name(), "phone": logs.name()}
    for row in logs.statuses + logs.actions:
        row |= details[row.get("mine") or row["theirs"]]
    return logs, pairs


@pytest.mark.parametrize("are_one", [False, True])
def test_a_customers_details_link_only_cases_with_like_steps_though_each_is_in_a_log_once(client, tmp_path, are_one):
    logs, pairs = customers_once(200, are_one)
    assert logs.links(client, tmp_path) == (pairs if are_one else set())


@pytest.mark.parametrize(("are_one", "matches"), [(False, {}), (True, {}), (False, {"mail": "mail"})])
def test_links_by_a_few_customers_details_are_reliable_only_if_the_steps_or_the_user_confirm_them(
    client, tmp_path, are_one, matches
):
    logs, _ = customers_once(60, are_one)
    files = written(tmp_path / "statuses.csv", logs.statuses), written(tmp_path / "audit.csv", logs.actions)
    verdict = client.align(*files, match=matches).verdict
    assert ("same customers" in verdict.reason) == (not are_one and not matches)


@pytest.mark.parametrize(("cases", "customers"), [(120, 120), (400, 1200)])
def test_a_returning_customer_is_no_link_for_an_action_without_a_case(client, tmp_path, cases, customers):
    logs = Logs()
    details = {
        logs.name(): {"fee": round(logs.rng.uniform(5, 500), 2), "plan": logs.rng.choice("abcd")}
        for _ in range(customers)
    }
    for _ in range(cases // 2):
        logs.case(history(logs.rng), logs.rng.choice([*details]))
        logs.actions.append({"at": history(logs.rng)[-1][0], "action": "close", "theirs": logs.rng.choice([*details])})
    for row in logs.statuses + logs.actions:
        row |= details[row.get("mine") or row["theirs"]]
    assert not logs.links(client, tmp_path)


def test_a_single_action_is_not_given_to_its_customers_other_case_weeks_away(client, tmp_path):
    logs = Logs(seed=2)
    names = [logs.name() for _ in range(600)]
    for number in range(1500):
        events, customer = history(logs.rng), logs.rng.choice(names)
        case = logs.case(events, customer) if number % 5 < 3 else ""
        if number % 5 > 1:
            at = events[-1][0] - logs.rng.uniform(0, HOUR)
            logs.actions.append({"at": at, "action": "close", "theirs": customer, "truth": case})
    files = written(tmp_path / "statuses.csv", logs.statuses), written(tmp_path / "audit.csv", logs.actions)
    merged = aligned(client, *files)[2].dropna(subset="state_case")
    assert (merged["state_case"] == merged["law:truth"]).sum() >= 0.97 * max(len(merged), 300)


def test_times_alone_link_at_a_steady_lag_of_days(client, tmp_path):
    logs = Logs()
    each = [history(logs.rng) for _ in range(300)]
    planted = {(logs.case(own, ""), logs.unit([(at - 3 * DAY, step) for at, step in own], "", MINUTE)) for own in each}
    assert logs.links(client, tmp_path) == planted


@pytest.mark.parametrize(("sitting", "has_cases"), [(HOUR, True), (HOUR, False), (MINUTE / 3, False)])
def test_cases_that_one_person_handles_at_a_sitting_are_not_one_case(client, tmp_path, sitting, has_cases):
    logs = Logs()
    people = [logs.name() for _ in range(15)]
    for _ in range(400):
        events, person = history(logs.rng), logs.rng.choice(people)
        for _ in range(logs.rng.randint(1, 3)):
            own = [(at + logs.rng.uniform(0, sitting), step) for at, step in events]
            logs.rng.choice([logs.case, logs.unit])(own, person)
    for row in [] if has_cases else logs.actions:
        del row["case"]
    assert not logs.links(client, tmp_path)


@pytest.mark.parametrize("has_address", [False, True])
def test_a_person_is_no_key_though_a_short_action_log_has_most_of_them_once(client, tmp_path, has_address):
    logs = Logs()
    addresses = {logs.name(): logs.name() for _ in range(450)}
    for _ in range(1000):
        events, person = history(logs.rng), logs.rng.choice([*addresses])
        for _ in range(logs.rng.choice([1, 1, 2])):
            own = [(at + logs.rng.uniform(0, HOUR), step) for at, step in events]
            (logs.unit if logs.rng.random() < 0.1 else logs.case)(own, person)
    for row in logs.statuses + logs.actions if has_address else []:
        row["address"] = addresses[row.get("mine") or row["theirs"]]
    assert not logs.links(client, tmp_path)


def test_a_customers_number_is_no_counter_though_a_short_action_log_has_most_of_them_once(client, tmp_path):
    logs, planted = Logs(), set()
    for number in range(2000):
        events, customer = history(logs.rng), logs.rng.randrange(1000, 1400)
        case = logs.case(events, customer)
        planted |= set() if number % 12 else {(case, logs.unit(events, customer, DAY))}
    assert logs.links(client, tmp_path) == planted


@pytest.mark.parametrize(("cases", "units"), [(2, 1), (1, 2)])
def test_a_key_links_several_to_one_without_times(client, tmp_path, cases, units):
    logs, planted = Logs(), set()
    for number in range(400):
        events, order = [(0, step) for _, step in history(logs.rng)], logs.name()
        tickets = [logs.case(events, order) for _ in range(cases if number % 3 else 1)]
        planted |= set(product(tickets, [logs.unit(events, order) for _ in range(units if number % 3 else 1)]))
    assert logs.links(client, tmp_path) == planted


def test_two_keys_link_a_few_cases_to_many_units_each(client, tmp_path):
    logs, planted, mails = Logs(), set(), {}
    for _ in range(33):
        events, order = [(0, step) for _, step in history(logs.rng)], logs.name()
        case, mails[order] = logs.case(events, order), logs.name()
        planted |= {(case, logs.unit(events, order)) for _ in range(5)}
    for row in logs.statuses + logs.actions:
        row["mail"] = mails[row.get("mine") or row["theirs"]]
    assert logs.links(client, tmp_path) == planted


@pytest.mark.parametrize("waiting", [0, 0.6])
def test_a_reference_links_though_every_case_begins_with_a_placeholder(client, tmp_path, waiting):
    logs, planted = Logs(), {}
    for _ in range(600):
        events, reference = history(logs.rng), logs.name()
        case = logs.case(events, "0" if logs.rng.random() < waiting else reference)
        logs.statuses[-len(events)]["mine"] = "0"
        logs.actions.append({"at": logs.rng.uniform(0, 100 * DAY), "action": "pay", "theirs": reference})
        planted |= {reference: case} if logs.statuses[-1]["mine"] == reference else {}
    run = client.align(written(tmp_path / "statuses.csv", logs.statuses), written(tmp_path / "audit.csv", logs.actions))
    merged = client.events_frame(run).dropna(subset=["law", "state_case"])
    assert dict(zip(merged["law:theirs"], merged["state_case"], strict=True)) == planted


def test_headers_that_share_a_word_beside_a_plus_are_still_two_columns(client, tmp_path):
    logs, planted = Logs(), set()
    for _ in range(200):
        events, off, rows = history(logs.rng), logs.rng.uniform(-50, 50) * DAY, (len(logs.statuses), len(logs.actions))
        planted.add((logs.case(events, ""), logs.unit([(at + off, step) for at, step in events], "")))
        cells = {name: f"{name[0]}{logs.rng.randrange(50)}x" for name in ("net+vat", "fee+vat")}
        for row in logs.statuses[rows[0] :] + logs.actions[rows[1] :]:
            row |= cells
    assert len(logs.links(client, tmp_path) & planted) > 150


def orders(lines, shared):
    """Each line of an order is a case. The logs' times have nothing to do with each other."""
    logs, planted = Logs(), set()
    for _ in range(400):
        order = logs.name()
        for line in range(logs.rng.randint(1, lines)):
            events, off, rows = (
                history(logs.rng),
                logs.rng.uniform(-50, 50) * DAY,
                (len(logs.statuses), len(logs.actions)),
            )
            is_shared, side = logs.rng.random() < shared, logs.rng.random() < 0.5
            case = (is_shared or side) and logs.case(events, order)
            unit = (is_shared or not side) and logs.unit([(at + off, step) for at, step in events], order)
            planted |= {(case, unit)} if is_shared else set()
            for row in logs.statuses[rows[0] :] + logs.actions[rows[1] :]:
                row["line"] = 10 * (line + 1)
    return logs, planted


@pytest.mark.parametrize(("lines", "shared"), [(1, 0.3), (4, 0.3), (4, 0)])
def test_an_order_and_its_line_link_the_few_cases_that_are_shared(client, tmp_path, lines, shared):
    logs, planted = orders(lines, shared)
    assert logs.links(client, tmp_path) == planted


def test_a_composite_key_serves_updates_and_live_links(client, tmp_path):
    logs, planted = orders(4, 0.5)
    case, unit = min(planted)
    late = [row for row in logs.actions if row["case"] == unit]
    audit = written(tmp_path / "audit.csv", [row for row in logs.actions if row not in late])
    client.align(written(tmp_path / "statuses.csv", logs.statuses), audit, name="orders")
    cells = {"theirs": late[0]["theirs"], "line": str(late[0]["line"])}
    (found,) = client.link("orders", [NewAction(law=late[0]["action"], case=unit, columns=cells)])
    assert (found.candidates[0].state_case, found.candidates[0].confidence > 0.9) == (case, True)
    run = client.update("orders", None, written(tmp_path / "late.csv", late))
    assert merged_pairs(client, run) == planted


def test_times_that_say_nothing_are_left_out_of_links_by_a_key(client, tmp_path):
    logs, _ = orders(1, 0.1)
    run = client.align(written(tmp_path / "statuses.csv", logs.statuses), written(tmp_path / "audit.csv", logs.actions))
    assert (result_of(run, AlignResult).link_basis, run.verdict.trust) == (LINK_BASIS_COLUMNS, TRUST_RELIABLE)
