"""The .rules syntax: `NAME: RULE` a line."""

import json
import re
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from lark import Lark, Token, Transformer, v_args

from kinemap.core.durations import seconds_in
from kinemap.core.errors import InvalidInput
from kinemap.core.limits import at_most
from kinemap.formats.cells import respelled
from kinemap.formats.text import numbered_lines, shown
from kinemap.reasoning import limits
from kinemap.reasoning.language.kb import QUOTED, unquoted
from kinemap.reasoning.language.parsing import Refusal, parse

WORD = re.compile(r"""(?:(?!->)[^\s"#:=“”])+""")
KEYWORDS = frozenset(
    ["only", "after", "then", "within", "never", "automatic", "at", "most", "and", "differ", "in", "where"]
)
GRAMMAR = rf"""
start: name ":" rule ["where" column "=" value]
?rule: event "only" "after" event -> only_after
    | event "then" event ["within" WORD+] -> then
    | "never" event -> never
    | "never" "automatic" event -> never_automatic
    | "at" "most" WORD event -> at_most
    | event "and" event "differ" "in" column -> differ
event: name -> named
    | name ":" name -> of_level
    | name "->" name -> transition
column: name (":" name)*
value: name (":" name)*
name: WORD | QUOTED
WORD: /{WORD.pattern}/
QUOTED: /{QUOTED}/
%ignore /\s+/
%ignore /#[^\n]*/
"""
WORDS = {"WORD": "a name", "QUOTED": 'a "quoted name"'}
Kind = Literal["only after", "then", "at most", "never automatic", "differ"]


class Event(NamedTuple):
    """Entering a state, an action, or a transition."""

    name: str
    level: str = ""  # `state` or `law`, where the name alone does not tell
    source: str | None = None  # of a transition, whose target is `name`

    def __str__(self) -> str:
        prefix = f"{self.level}:" if self.level else ""
        return (prefix if self.source is None else f"{written(self.source)} -> ") + written(self.name)


@dataclass(frozen=True)
class Rule:
    kind: Kind
    subject: Event  # the one named first, which a finding points at
    other: Event | None = None
    within: float | None = None  # seconds
    most: int = 0
    column: str | None = None
    where: tuple[str, str] | None = None
    name: str = ""
    text: str = ""
    source: str = ""  # such as "house.rules, line 3"

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.column, self.where[0] if self.where else None) if name is not None]


def read_rules(text: str, file: str) -> list[Rule]:
    rules: dict[str, Rule] = {}
    for number, typed in numbered_lines(text):
        if (line := respelled(typed).strip()).startswith("#"):
            continue
        source = f"{file}, line {number}"
        at_most(f"{source}: the length of the rule", len(line), limits.AUDIT_RULE_CHARACTERS)
        at_most(f"the number of rules in {file}", len(rules) + 1, limits.AUDIT_RULES)
        rule = parse(_PARSER, WORDS, line, file, number)
        if rule.name in rules:
            raise InvalidInput(f"{source}: {rules[rule.name].source} has the name {shown(rule.name)} too; rename one")
        body = re.match(rf'(?:{QUOTED}|[^":])*:((?:{QUOTED}|[^"#])*)', line)
        rules[rule.name] = replace(rule, text=body[1].strip() if body else line, source=source)
    if not rules:
        raise InvalidInput(f"{file} holds no rule; write one a line, as in `release-first: Billed only after Released`")
    return list(rules.values())


def written(name: str) -> str:
    """As a rule spells it."""
    if respelled(name) != name or not name.isprintable():
        return json.dumps(name)
    return name if WORD.fullmatch(name) and name not in KEYWORDS else json.dumps(name, ensure_ascii=False)


@v_args(inline=True)
class _Builder(Transformer[Token, Rule]):
    def start(self, name: str, rule: Rule, column: str | None, value: str) -> Rule:
        return replace(rule, name=str(name), where=None if column is None else (column, value))

    def only_after(self, subject: Event, other: Event) -> Rule:
        return Rule("only after", subject, other)

    def then(self, subject: Event, other: Event, *length: Token) -> Rule:
        if not any(length):
            return Rule("then", subject, other)
        try:
            if (within := seconds_in(" ".join(length), "within", needs_unit=True)) >= 0:
                return Rule("then", subject, other, within)
        except InvalidInput:
            pass
        raise Refusal(length[0], "expected a length of time, such as 30d, 12h or 1h30m")

    def never(self, subject: Event) -> Rule:
        return Rule("at most", subject)

    def never_automatic(self, subject: Event) -> Rule:
        return Rule("never automatic", subject)

    def at_most(self, count: Token, subject: Event) -> Rule:
        if not re.fullmatch("[0-9]{1,9}", count):
            raise Refusal(count, "expected a whole number")
        return Rule("at most", subject, most=int(count))

    def differ(self, subject: Event, other: Event, column: str) -> Rule:
        return Rule("differ", subject, other, column=column)

    def named(self, name: Token) -> Event:
        return Event(str(name))

    def of_level(self, level: Token, name: Token) -> Event:
        if level not in ("state", "law"):
            raise Refusal(level, "expected `state` or `law` before the colon; put a name that has one in quotes")
        return Event(str(name), str(level))

    def transition(self, source: Token, target: Token) -> Event:
        return Event(str(target), source=str(source))

    def column(self, *parts: Token) -> str:
        return ":".join(parts)

    value = column

    def name(self, token: Token) -> Token:
        return token.update(value=unquoted(token)) if token.type == "QUOTED" else token


_PARSER = Lark(GRAMMAR, parser="lalr", transformer=_Builder())
