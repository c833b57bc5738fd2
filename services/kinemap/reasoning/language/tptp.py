"""TPTP problems in FOF or CNF, without function symbols."""

import re
from dataclasses import dataclass
from functools import cache

from lark import Lark, Token, v_args

from kinemap.core.errors import InvalidInput
from kinemap.formats.cells import respelled
from kinemap.reasoning.language import formula as f
from kinemap.reasoning.language.parsing import Connectives, Refusal, check_formula, parse
from kinemap.reasoning.language.theory import Statement

GRAMMAR = r"""
start: entry*
entry: language "(" (WORD | QUOTED | NUMBER) "," WORD "," formula ("," note)* ")" "."
language: WORD
?formula: unit
    | unit BINARY unit -> binary
    | unit ("|" unit)+ -> disjunction
    | unit ("&" unit)+ -> conjunction
?unit: "~" unit -> negation
    | "!" variables unit -> forall
    | "?" variables unit -> exists
    | "(" formula ")"
    | application -> atom
    | DEFINED -> defined
    | term "=" term -> equal
    | term "!=" term -> unequal
variables: "[" VARIABLE ("," VARIABLE)* "]" ":"
application: (WORD | QUOTED) ("(" term ("," term)* ")")?
term: application | VARIABLE | DISTINCT | NUMBER
note: (WORD | QUOTED | NUMBER | VARIABLE | DISTINCT | DEFINED | ":" | "(" notes ")" | "[" notes? "]")+
notes: note ("," note)*
BINARY: "<=>" | "<~>" | "=>" | "<=" | "~|" | "~&"
WORD: /[a-z]\w*/
VARIABLE: /[A-Z]\w*/
DEFINED: /\$\$?\w+/
NUMBER: /[+-]?\d+(?:[.\/]\d+)?/
QUOTED: /'(?:[^'\\]|\\.)+'/
DISTINCT: /"(?:[^"\\]|\\.)*"/
%ignore /\s+/
%ignore /%[^\n]*/
%ignore /\/\*.*?\*\//s
"""
WORDS = {
    "BINARY": "a connective such as '=>'",
    "WORD": "a name",
    "QUOTED": "a name",
    "VARIABLE": "a Variable",
    "DEFINED": "$true or $false",
    "NUMBER": "a number",
    "DISTINCT": 'a "distinct object"',
}
PREMISES = ("axiom", "hypothesis", "definition", "assumption", "lemma", "theorem", "corollary", "plain")
ROLES = (*PREMISES, "conjecture", "negated_conjecture")


@dataclass(frozen=True)
class Problem:
    """It holds if the axioms and the negated conjectures rule out that any of the conjectures is false."""

    axioms: list[Statement]
    conjectures: list[Statement]
    negated_conjectures: list[Statement]


def read_tptp(text: str, name: str) -> Problem:
    problem = Problem([], [], [])
    homes = {"conjecture": problem.conjectures, "negated_conjecture": problem.negated_conjectures}
    for language, label, role, formula in parse(_parser(), WORDS, respelled(text), name):
        source = f"{name}, line {language.line} ({label})"
        check_formula(formula, source)
        if free := f.free_variables(formula):
            if language == "fof":
                raise InvalidInput(f"{source}: the variable {free[0].name} is not bound; quantify it with ! or ?")
            formula = f.ForAll(tuple(free), formula)
        homes.get(role, problem.axioms).append(Statement(formula, source, unique_names=False))
    if not (problem.axioms or problem.conjectures or problem.negated_conjectures):
        raise InvalidInput(f"{name} holds no formula; write each as fof(name, role, formula).")
    return problem


@cache
def _parser() -> Lark:
    return Lark(GRAMMAR, parser="lalr", lexer="basic", transformer=_Builder())


Entry = tuple[Token, str, str, f.Formula]
Application = tuple[Token, tuple[f.Term, ...]]


@v_args(inline=True)
class _Builder(Connectives):
    def start(self, *entries: Entry) -> tuple[Entry, ...]:
        return entries

    def entry(self, language: Token, label: Token, role: Token, formula: f.Formula, *notes: object) -> Entry:
        if role not in ROLES:
            raise Refusal(role, f"expected one of the roles {', '.join(ROLES)}")
        return language, str(label), str(role), formula

    def language(self, word: Token) -> Token:
        if word == "include":
            raise Refusal(word, "include is not followed; copy the included formulas into this file")
        if word not in ("fof", "cnf"):
            raise Refusal(word, "expected fof or cnf; typed and higher-order formulas are not supported")
        return word

    def binary(self, left: f.Formula, sign: Token, right: f.Formula) -> f.Formula:
        meanings: dict[str, f.Formula] = {
            "<=>": f.Iff((left, right)),
            "<~>": f.Not(f.Iff((left, right))),
            "=>": f.Implies((left, right)),
            "<=": f.Implies((right, left)),
            "~|": f.Not(f.Or((left, right))),
            "~&": f.Not(f.And((left, right))),
        }
        return meanings[sign]

    def atom(self, application: Application) -> f.Formula:
        return f.Atom(_name(application[0]), application[1])

    def defined(self, word: Token) -> f.Formula:
        if word not in ("$true", "$false"):
            raise Refusal(word, f"{word} is not supported; only $true and $false are")
        return f.TRUE if word == "$true" else f.FALSE

    def equal(self, *terms: f.Term) -> f.Formula:
        return f.Equal(terms)

    def unequal(self, *terms: f.Term) -> f.Formula:
        return f.Not(f.Equal(terms))

    def variables(self, *names: Token) -> tuple[f.Variable, ...]:
        return tuple(dict.fromkeys(f.Variable(str(name)) for name in names))

    def application(self, name: Token, *terms: f.Term) -> Application:
        return name, terms

    def term(self, term: Token | Application) -> f.Term:
        if isinstance(term, tuple):
            if term[1]:
                raise Refusal(term[0], f"{term[0]} is a function symbol, which is not supported; use a predicate")
            return _name(term[0])
        if term.type == "NUMBER":
            raise Refusal(term, f'numbers are not supported; write it as the distinct object "{term}"')
        return f.Variable(str(term)) if term.type == "VARIABLE" else str(term)  # a distinct object keeps its quotes


def _name(token: Token) -> str:
    name = re.sub(r"\\(.)", r"\1", token[1:-1]) if token.type == "QUOTED" else str(token)
    if name.startswith('"'):
        raise Refusal(token, "a name that starts with a double quote would be taken for a distinct object; rename it")
    return name
