"""For ci/mutants: a Rust file that holds many changes at once, of which at most one is in force."""

import collections
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# The line and column of a start and of an end, counted from 1.
Span = tuple[tuple[int, int], tuple[int, int]]


@dataclass(frozen=True)
class Mutant:
    number: int
    name: str
    file: str
    span: Span
    replacement: str
    # None in a constant, which nothing can switch.
    function: Span | None

    @staticmethod
    def of(number: int, listed: dict[str, Any]) -> "Mutant":
        def span(it: dict[str, Any]) -> Span:
            return (it["start"]["line"], it["start"]["column"]), (it["end"]["line"], it["end"]["column"])

        function = listed["function"] and span(listed["function"]["span"])
        return Mutant(number, listed["name"], listed["file"], span(listed["span"]), listed["replacement"], function)


class MutatedSource:
    """The body of each function becomes a `match`, with an arm for itself and one for each of its mutants.
    A mutant outside any function must be the only one, and is always in force."""

    def __init__(self, original: str, mutants: list[Mutant]) -> None:
        self._original = original
        self._line_starts = [0, *(it.end() for it in re.finditer("\n", original))]
        self._lines: list[tuple[range, Mutant]] = []
        self.text = ""
        if mutants and not mutants[0].function:
            self._add(mutants[0], self._changed(mutants[0], 0, len(original)))
            return
        functions = [self._offsets(it.function) for it in mutants if it.function]
        by_function = collections.defaultdict(list)
        for mutant in mutants:
            at, _ = self._offsets(mutant.span)
            by_function[min(it for it in functions if it[0] <= at < it[1])].append(mutant)
        copied = 0
        for (start, end), own in sorted(by_function.items()):
            signature = re.compile(r"^ *(pub\S* )?fn [^{]*", re.MULTILINE).search(original, original.rfind("\n", 0, start))
            assert signature, own[0].name
            body = signature.end()
            # Each arm would otherwise give an iterator of a type of its own.
            arm = "Vec::from_iter({}).into_iter(),\n" if "-> impl Iterator" in signature[0] else "{},\n"
            self.text += original[copied:body] + "{ match *crate::MUTANT_IN_FORCE {\n"
            self.text += f"_ if !{[it.number for it in own]}.contains(&*crate::MUTANT_IN_FORCE) => " + arm.format(original[body:end])
            for mutant in own:
                self._add(mutant, f"{mutant.number} => " + arm.format(self._changed(mutant, body, end)))
            self.text += "_ => unreachable!() } }"
            copied = end
        self.text += original[copied:]

    @staticmethod
    def switch(file: Path) -> str:
        """What the root of the crate must hold. The file has the number of the mutant that is in force."""
        number = f"std::fs::read_to_string({json.dumps(str(file))}).map_or(0, |it| it.parse().unwrap())"
        return f"static MUTANT_IN_FORCE: std::sync::LazyLock<u32> = std::sync::LazyLock::new(|| {number});\n"

    def mutant_at(self, line: int) -> Mutant | None:
        return next((mutant for lines, mutant in self._lines if line in lines), None)

    def _add(self, mutant: Mutant, code: str) -> None:
        first = self.text.count("\n") + 1
        self._lines.append((range(first, first + code.count("\n")), mutant))
        self.text += code

    def _changed(self, mutant: Mutant, start: int, end: int) -> str:
        before, after = self._offsets(mutant.span)
        return f"{self._original[start:before]} {mutant.replacement} {self._original[after:end]}"

    def _offsets(self, span: Span) -> tuple[int, int]:
        start, end = (self._line_starts[line - 1] + column - 1 for line, column in span)
        return start, end
