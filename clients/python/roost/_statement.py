"""The Flight SQL messages that run a statement, which pyarrow lacks."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import pyarrow
from google.protobuf import any_pb2, wrappers_pb2
from pyarrow import flight

from roost._errors import Error, translated

Parameters = Sequence[object] | Mapping[str, object]


# Of each message only field 1 is needed, and it is text or bytes, so BytesValue has the same encoding.
def _pack(message: str, first_field: bytes) -> bytes:
    body = wrappers_pb2.BytesValue(value=first_field).SerializeToString()
    packed = any_pb2.Any(type_url=f"type.googleapis.com/arrow.flight.protocol.sql.{message}", value=body)
    return bytes(packed.SerializeToString())


def _unpack(packed: bytes) -> bytes:
    return bytes(wrappers_pb2.BytesValue.FromString(any_pb2.Any.FromString(packed).value).value)


def parameter_row(parameters: Parameters) -> pyarrow.RecordBatch | None:
    if isinstance(parameters, str | bytes):
        raise TypeError("parameters must be a list, a tuple or a dict; write [value] for one")
    named = list(parameters.items()) if isinstance(parameters, Mapping) else [("", value) for value in parameters]
    if not named:
        return None
    return pyarrow.record_batch([pyarrow.array([value]) for _, value in named], names=[name for name, _ in named])


def execute(
    coordinator: flight.FlightClient, sql: str, row: pyarrow.RecordBatch | None, options: flight.FlightCallOptions
) -> flight.FlightInfo:
    if row is None:
        descriptor = flight.FlightDescriptor.for_command(_pack("CommandStatementQuery", sql.encode()))
        return coordinator.get_flight_info(descriptor, options)
    request = _pack("ActionCreatePreparedStatementRequest", sql.encode())
    (prepared,) = coordinator.do_action(("CreatePreparedStatement", request), options)
    handle = _unpack(prepared.body.to_pybytes())
    try:
        descriptor = flight.FlightDescriptor.for_command(_pack("CommandPreparedStatementQuery", handle))
        writer, _ = coordinator.do_put(descriptor, row.schema, options)
        with writer:
            writer.write_batch(row)
        return coordinator.get_flight_info(descriptor, options)
    finally:
        farewell(coordinator, "ClosePreparedStatement", _pack("ActionClosePreparedStatementRequest", handle))


def farewell(coordinator: flight.FlightClient, action: str, body: bytes = b"") -> None:
    """Free something on the server. What this fails to free expires."""
    with suppress(Error), translated():
        list(coordinator.do_action((action, body), flight.FlightCallOptions(timeout=2)))
