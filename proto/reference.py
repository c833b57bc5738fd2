"""Prints docs/api.md from the comments in the protos. `make stubs` runs it."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2 as pb

FOLDER = Path(__file__).parent
ORDER = (
    *("runs", "world", "embedding", "alignment", "linking", "updates", "query", "cases"),
    *("reasoning", "audit", "analysis", "reproduction", "common"),
)
INTRODUCTION = """\
# The gRPC API

This page is generated from `proto/kinemap/v1` by `make stubs`. Everything is in the package `kinemap.v1`.

The main job is `UploadFile` for each log, `RunPipeline`, `WatchRun`, and then `ListDictionary` or any query. A call
that starts a run returns at once, and the run then finishes or fails visibly. A server with a token wants the header
`authorization: Bearer TOKEN`. Health checks and reflection are on.

| Status | Meaning |
|---|---|
| `INVALID_ARGUMENT` | The request or a file is wrong. The message names the field or the line, and the fix. |
| `NOT_FOUND` | No such run or token. The message gives the closest spellings. |
| `FAILED_PRECONDITION` | The run has not succeeded, is of another kind, or is still needed by others. |
| `RESOURCE_EXHAUSTED` | Past a [limit](limits.md), or the disk is full. |
| `UNAUTHENTICATED` | The token is missing or wrong. |
| `UNAVAILABLE` | A server, the database or the object store is away. Try again; a `request_id` makes that safe. |
| `DATA_LOSS` | A stored file is missing or fails its checksum. |"""


def main() -> None:
    buf = Path(sys.executable).with_name("buf")
    built = subprocess.check_output([buf, "build", "--as-file-descriptor-set", "-o", "-"], cwd=FOLDER.parent)
    files = {
        Path(file.name).stem: file
        for file in pb.FileDescriptorSet.FromString(built).file
        if file.package == "kinemap.v1"
    }
    print(INTRODUCTION)
    for name in sorted(files, key=ORDER.index):
        print(*describe(files[name]), sep="\n")


def describe(file: pb.FileDescriptorProto) -> Iterator[str]:
    # A comment's path is the field numbers and positions that lead to its subject in descriptor.proto.
    comments = {tuple(place.path): " ".join(place.leading_comments.split()) for place in file.source_code_info.location}

    def section(title: str, path: tuple[int, ...], header: str, member: int, rows: list[str]) -> Iterator[str]:
        yield from ("", f"### {title}", "", comments[path])
        if rows:
            yield from ("", f"| {header} | |", "|---" * (header.count("|") + 2) + "|")
            for i, row in enumerate(rows):
                yield f"| {row} | {comments[*path, member, i].replace('|', '&#124;')} |"

    yield from ("", f"## {Path(file.name).name}")
    for i, service in enumerate(file.service):
        rows = [
            f"`{call.name}` | {'stream ' * call.client_streaming}{link(call.input_type)}"
            f" | {'stream ' * call.server_streaming}{link(call.output_type)}"
            for call in service.method
        ]
        yield from section(service.name, (6, i), "Call | Request | Reply", 2, rows)
    for i, message in enumerate(file.message_type):
        rows = [f"`{field.name}` | {type_of(field, message)}" for field in message.field]
        yield from section(message.name, (4, i), "Field | Type", 2, rows)
    for i, enum in enumerate(file.enum_type):
        yield from section(enum.name, (5, i), "Value", 2, [f"`{value.name}`" for value in enum.value])


def type_of(field: Any, message: pb.DescriptorProto) -> str:
    for entry in message.nested_type:
        if entry.options.map_entry and field.type_name.endswith(f".{entry.name}"):
            return "map of {} to {}".format(*(type_of(part, entry) for part in entry.field))
    name = link(field.type_name) or pb.FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()
    if field.label == field.LABEL_REPEATED:
        return f"repeated {name}"
    if field.proto3_optional:
        return f"optional {name}"
    return f"{name}, one of `{message.oneof_decl[field.oneof_index].name}`" if field.HasField("oneof_index") else name


def link(type_name: str) -> str:
    short = type_name.removeprefix(".kinemap.v1.")
    return type_name.lstrip(".") if short == type_name else f"[{short}](#{short.lower()})"


if __name__ == "__main__":
    main()
