"""Reads the calls and contexts of one process's recording that has not been packed."""

from dataclasses import dataclass

from synthetic import layout
from synthetic.layout import Record


@dataclass
class Call:
    name: str
    action: int
    flags: int
    detail: bytes

    def subject(self):
        """The handle, the context, the name's string and the bytes."""
        return layout.SUBJECT_DETAIL.unpack_from(self.detail)


def records_in(folder):
    """Each record's type and body, with room for the fields that it left out."""
    for path in sorted(folder.glob("*.sbr")):
        segment = path.read_bytes()
        for record, offset, size in layout.walk(segment):
            if record in (Record.END, Record.NEXT_SEGMENT):
                break
            body = segment[offset + layout.RECORD_HEADER.size : offset + size]
            yield record, body.ljust(64, b"\0")


class Recording:
    def __init__(self, folder):
        self.strings, self.calls, self.contexts = {0: ""}, [], []
        apis = {}
        for record, body in records_in(folder):
            fields = layout.FIELDS[record].unpack_from(body)
            tail = body[layout.FIELDS[record].size :]
            if record is Record.STRING:
                self.strings[fields[0]] = tail[: fields[1]].decode()
            elif record is Record.API:
                apis[fields[0]] = self.strings[fields[1]], fields[2]
            elif record is Record.CONTEXT:
                self.contexts.append({"id": fields[0], "flags": fields[4], "parent": fields[6]})
            elif record is Record.CALL:
                self.calls.append(Call(*apis[fields[5]], fields[6], tail))

    def named(self, name):
        return [call for call in self.calls if call.name == name]

    def graph_names(self):
        names = (self.strings[call.subject()[2]] for call in self.named("cuGraphLaunch"))
        return [name.replace("\n", " ") for name in names]
