"""The saved replies of an API, which say themselves when they are errors, or only a part of the answer."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from kinemap.core.errors import InvalidInput
from kinemap.core.plurals import counted
from kinemap.formats.cells import heading
from kinemap.formats.logs.headings import words
from kinemap.formats.logs.options import Reading
from kinemap.formats.table.batches import KEYS
from kinemap.formats.text import shown

ERROR_PAGE = re.compile(r'\s*(?:<!doctype html|<html|\[?\{\s*"(?:error|message|fault))', re.IGNORECASE)  # in a table
ERRORS = words("error errors errormessage errormessages errorcode errorinfo errordescription fault documentationurl")
BESIDE_ERRORS = words("message description detail title type status statuscode code ok success warningmessages fields")
TOTALS = words("totalsize totalcount totalresults totalentries totalelements odatacount")
PAGING = words("startat maxresults offset limit page perpage pagesize nextpage next")  # then a `total` is of items
LAST = words("done islast endofstream")
MORE = words("hasmore hasnextpage")
NEXT = words("next nextpage nextpagetoken nextrecordsurl nextlink odatanextlink nextcursor nexttoken cursorafter")
WRAPPERS = words("d result meta links paging pageinfo pagination responsemetadata")


def error_page(place: str, text: str) -> InvalidInput:
    problem = f"an error reply was saved in place of a page ({shown(text, 120)})"
    return InvalidInput(f"{place}: {problem}; fetch that page again, and remove this one")


def checked_pages(pages: Iterable[tuple[int, Any]], reading: Reading) -> Iterator[tuple[int, Any]]:
    """Passes the values on. Refuses an error, and notes at the end what the pages say is missing."""
    held, total, promised, cut = 0, 0, "", list[str]()
    of_events = {reading.options.event}  # the keys that events are known to have. An event may report an error too
    for line, page in pages:
        for part in page if isinstance(page, list) else [page]:  # pages may be gathered in an array
            if _is_error(part) and of_events.isdisjoint(part):
                raise error_page(f"{reading.name}, line {line}", json.dumps(part, ensure_ascii=False))
            if isinstance(part, dict) and _holds_array(part):
                marks = _marks(part)
                items = max(filter(_is_items, marks.values()), key=len, default=None)
                cut += _cut_short([part, *(items or ())])
                if items is not None:
                    held, total, promised = held + len(items), max(total, _total(marks)), _promise(marks)
            elif isinstance(part, dict) and len(of_events) < KEYS:
                of_events.update(part)
        yield line, page
    if held < total:
        reading.note(f"the replies hold {held:,} of {total:,} records; append the other pages")
    elif promised:
        reading.note(f"the last reply says that more follow ({promised}); append the other pages")
    if cut:
        reading.note(f"{counted(len(cut), 'history is', 'histories are')} cut short ({cut[0]}); fetch each whole")


def _is_error(page: Any) -> bool:
    if not isinstance(page, dict) or not _may_be_error(tuple(page)):
        return False
    filled = {heading(key) for key, value in page.items() if value}
    return (filled == {"message"} or not filled.isdisjoint(ERRORS)) and filled <= {*ERRORS, *BESIDE_ERRORS}


@lru_cache(maxsize=256)  # asked of every event
def _may_be_error(keys: tuple[str, ...]) -> bool:
    return not {*ERRORS, "message"}.isdisjoint(map(heading, keys))


def _holds_array(page: dict[str, Any]) -> bool:
    return any(
        type(value) is list or (type(value) is dict and list in map(type, value.values())) for value in page.values()
    )


def _is_items(value: Any) -> bool:
    return isinstance(value, list) and (not value or isinstance(value[0], dict))


def _marks(page: dict[str, Any]) -> dict[str, Any]:
    """A page's fields by heading, with those of the objects that only wrap them."""
    marks: dict[str, Any] = {}
    for key, value in page.items():
        if isinstance(value, dict) and heading(key) in WRAPPERS:
            marks |= _marks(value)
        elif key == "cursor" and isinstance(value, dict):
            marks["cursorafter"] = value.get("after")
        else:
            marks[heading(key)] = value
    return marks


def _total(marks: dict[str, Any]) -> int:
    names = (*TOTALS, "total", "count") if any(name in marks for name in PAGING) else TOTALS
    given = [marks[name] for name in names if isinstance(marks.get(name), str)]
    return max((int(text) for text in given if text.isdecimal() and len(text) < 19), default=0)


def _promise(marks: dict[str, Any]) -> str:
    """The mark by which a page says that it is not the last. A stream's last page still links to a next."""
    for name in (*LAST, *MORE):
        if isinstance(marks.get(name), bool):
            return f"{name}: {json.dumps(marks[name])}" if marks[name] == (name in MORE) else ""
    return next((name for name in NEXT if marks.get(name) and isinstance(marks[name], str)), "")


def _cut_short(records: list[Any]) -> Iterator[str]:
    """A search gives only so many of each record's changes, and says how many there are."""
    for record in (record for record in records if isinstance(record, dict)):
        for key, inner in record.items():
            if isinstance(inner, dict) and key not in WRAPPERS and list in map(type, inner.values()):
                marks = _marks(inner)
                held = max(map(len, filter(_is_items, marks.values())), default=None)
                if held is not None and held < (total := _total(marks)):
                    name = record.get("key") or record.get("id") or key
                    yield f"{shown(str(name))} has {held:,} of {total:,} changes"
