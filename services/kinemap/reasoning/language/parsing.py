"""What the two grammars share: running lark, and saying where a text stops making sense."""

from collections.abc import Mapping
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args

from kinemap.core.errors import InvalidInput
from kinemap.core.limits import at_most
from kinemap.formats.text import check_names, shown
from kinemap.reasoning import limits
from kinemap.reasoning.language import formula as f
from kinemap.reasoning.language.formula import atoms, constants, depth, nested_variables

EXCERPT = 60  # characters shown on each side of a fault


class Refusal(Exception):
    """Raised while parsing, at a token that is well formed but cannot be accepted."""

    def __init__(self, token: Token, reason: str) -> None:
        self.token, self.reason = token, reason


@v_args(inline=True)
class Connectives(Transformer[Token, f.Formula]):
    """Builds the formulas that both grammars spell by the same rules."""

    def disjunction(self, *parts: f.Formula) -> f.Formula:
        return f.Or(parts)

    def conjunction(self, *parts: f.Formula) -> f.Formula:
        return f.And(parts)

    def negation(self, body: f.Formula) -> f.Formula:
        return f.Not(body)

    def forall(self, variables: tuple[f.Variable, ...], body: f.Formula) -> f.Formula:
        return f.ForAll(variables, body)

    def exists(self, variables: tuple[f.Variable, ...], body: f.Formula) -> f.Formula:
        return f.Exists(variables, body)


def parse(parser: Lark, words: Mapping[str, str], text: str, name: str, first_line: int = 1) -> Any:
    """What the parser's transformer makes of the text. `words` describes the terminals that are patterns."""
    try:
        return parser.parse(text)
    except Refusal as refusal:
        position, reason = refusal.token.start_pos or 0, refusal.reason
    except (UnexpectedCharacters, UnexpectedToken) as error:
        if isinstance(error, UnexpectedCharacters):
            position, found = error.pos_in_stream or 0, shown(error.char)
        elif error.token.type == "$END":
            position, found = len(text.rstrip()), "the end"
        else:
            position, found = error.token.start_pos or 0, shown(error.token.value)
        reason = f"expected {_expected(parser, words, text[:position])}, but found {found}"
    start = text.rfind("\n", 0, position) + 1
    line = first_line + text.count("\n", 0, start)
    before = text[max(start, position - EXCERPT) : position].replace("\t", " ")
    after = text[position : position + EXCERPT].partition("\n")[0]
    raise InvalidInput(
        f"{name}, line {line}, column {position - start + 1}: {reason}\n  {before}{after}\n  {' ' * len(before)}^"
    )


def _expected(parser: Lark, words: Mapping[str, str], prefix: str) -> str:
    # By the time that LALR notices a fault it has reduced, and so forgotten some of what could have come next.
    resumed = parser.parse_interactive(prefix)
    resumed.exhaust_lexer()
    names = {
        "the end" if name == "$END" else words.get(name) or f"'{parser.get_terminal(name).pattern.value}'"
        for name in resumed.accepts()  # type: ignore[no-untyped-call]
    }
    *others, last = sorted(names)
    return f"{', '.join(others)} or {last}" if others else last


def check_formula(formula: f.Formula, source: str) -> None:
    """Refuses a formula that is too deep to recurse into, or has names that could not be stored."""
    at_most(f"{source}: the depth of the formula", depth(formula), limits.FORMULA_DEPTH)
    at_most(f"{source}: the number of nested variables", nested_variables(formula), limits.FORMULA_DEPTH)
    check_names([*constants(formula), *(atom.predicate for atom in atoms(formula))], source)
