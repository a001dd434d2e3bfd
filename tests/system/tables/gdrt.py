"""As much of libgdrt as the suites use, through ctypes and Arrow's C interfaces."""

import ctypes
import os
import pickle
import traceback
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p

import pyarrow as pa

INVALID, TASK, OVERFLOW = 1, 2, 10
JOINS = ("inner", "left", "right", "full", "semi", "anti")
PLANS = ("auto", "shuffle", "broadcast_left", "broadcast_right")
AGGREGATES = (None, "count", "sum", "min", "max", "mean")
DESCENDING, NULLS_FIRST = 1, 2

lib = ctypes.CDLL(f"{os.environ['GDRT_TEST_BUILD']}/lib/libgdrt.so", ctypes.RTLD_GLOBAL)


class Handle(c_void_p):
    """Unlike its base, ctypes does not turn it into an int."""


for _name in (
    "task_args",
    "table_from_arrow",
    "table_from_arrow_stream",
    "table_from_futures",
    "table_map",
    "table_select",
    "table_repartition",
    "table_join",
    "table_group_by",
    "table_sort",
):
    getattr(lib, f"gdrt_{_name}").restype = Handle
lib.gdrt_last_error.restype = lib.gdrt_table_plan.restype = c_char_p
lib.gdrt_task_args_size.restype = c_size_t


def _struct(**fields):
    return type("Struct", (ctypes.Structure,), {"_fields_": list(fields.items())})


def _descriptor(**fields):
    struct = _struct(struct_size=c_size_t, **fields)
    return lambda **values: byref(struct(ctypes.sizeof(struct), **values))


Names = POINTER(c_char_p)
ArrowSchema, ArrowArray, ArrowArrayStream = c_void_p * 9, c_void_p * 10, c_void_p * 5
Aggregate = _struct(op=c_int, column=c_char_p, name=c_char_p)
WorkerStats = _struct(
    rank=c_uint32,
    texts=c_char_p * 4,
    host_peak=c_uint64,
    device_peak=c_uint64,
    others=c_uint64 * 12,
    device_spilled=c_uint64,
    disk_written=c_uint64,
)
Stats = _struct(n_workers=c_uint32, workers=POINTER(POINTER(WorkerStats)))
_batch = _descriptor(
    n_rows=c_uint64, n_columns=c_uint32, memory=c_int, arrays=c_void_p * 6, arrow=c_void_p
)
_task_desc = _descriptor(kind=c_char_p, args=c_char_p, args_size=c_size_t, rest=c_uint64 * 5)
_join_desc = _descriptor(
    keys=Names,
    right_keys=Names,
    suffix=c_char_p,
    type=c_int,
    plan=c_int,
    n_partitions=c_uint32,
    flags=c_uint64,
)
_group_desc = _descriptor(
    keys=Names,
    aggregates=POINTER(Aggregate),
    n_aggregates=c_uint32,
    n_partitions=c_uint32,
    flags=c_uint64,
)
_repartition_desc = _descriptor(
    keys=Names, n_partitions=c_uint32, by_range=c_uint32, flags=c_uint64
)
_sort_desc = _descriptor(
    keys=Names, orders=POINTER(c_uint32), n_partitions=c_uint32, flags=c_uint64
)


class Error(Exception):
    def __init__(self, status):
        super().__init__(lib.gdrt_last_error().decode(errors="replace"))
        self.status = status


def _check(status):
    if status:
        raise Error(status)


def _names(names):
    return (c_char_p * (len(names) + 1))(*map(_text, names)) if names else None


def _text(text):
    return text and text.encode()


class Exported:
    """A schema in C, which the library only borrows."""

    def __init__(self, schema):
        self._as_parameter_ = ArrowSchema()
        self.address = ctypes.addressof(self._as_parameter_)
        schema._export_to_c(self.address)

    def __del__(self):
        pa.DataType._import_from_c(self.address)


def _export_batch(batch):
    """Of a record batch or a struct array."""
    array = ArrowArray()
    batch._export_to_c(ctypes.addressof(array))
    return Exported(batch.type if isinstance(batch, pa.Array) else batch.schema), array


def _import_batch(export, *arguments):
    schema, array = ArrowSchema(), ArrowArray()
    _check(export(*arguments, schema, array))
    batch = pa.RecordBatch._import_from_c(ctypes.addressof(array), ctypes.addressof(schema))
    batch.validate(full=True)
    return batch


def _with_stream(producer, consume):
    """The stream is the producer's own, and pyarrow is not between the two."""
    pointer_of = ctypes.pythonapi.PyCapsule_GetPointer
    pointer_of.restype, pointer_of.argtypes = Handle, [ctypes.py_object, c_char_p]
    capsule = producer.__arrow_c_stream__()
    return consume(pointer_of(capsule, b"arrow_array_stream"))


def _is_batch(data):
    return isinstance(data, pa.RecordBatch | pa.Array)


def _python_task(function, arguments):
    args = pickle.dumps((function, arguments))
    return _task_desc(kind=b"python", args=args, args_size=len(args))


def _with_schema(schema, consume):
    exported = None if schema is None else Exported(schema)
    return consume(exported and _batch(arrow=exported.address))


class Table:
    def __init__(self, handle):
        self._as_parameter_ = handle

    def __del__(self):
        lib.gdrt_table_release(self)

    @property
    def plan(self):
        return lib.gdrt_table_plan(self).decode()

    @property
    def n_partitions(self):
        return lib.gdrt_table_partition_count(self)

    def wait(self):
        _check(lib.gdrt_table_wait(self, ctypes.c_double(-1)))

    def partition(self, index):
        return _import_batch(lib.gdrt_table_to_arrow, self, index)

    def partitions(self):
        return [self.partition(i) for i in range(self.n_partitions)]

    def reader(self):
        stream = ArrowArrayStream()
        _check(lib.gdrt_table_to_arrow_stream(self, stream))
        return pa.RecordBatchReader._import_from_c(ctypes.addressof(stream))

    def select(self, columns, new_names=None):
        return Table(lib.gdrt_table_select(self, _names(columns), _names(new_names)))

    def map(self, function, *arguments, schema=None):
        """`function` takes a record batch and the arguments, and returns a batch or a stream."""
        desc = _python_task(function, arguments)
        return Table(_with_schema(schema, lambda batch: lib.gdrt_table_map(self, desc, batch)))

    def repartition(self, keys, n_partitions=0, by_range=False):
        desc = _repartition_desc(keys=_names(keys), n_partitions=n_partitions, by_range=by_range)
        return Table(lib.gdrt_table_repartition(self, desc))

    def repartition_by_range(self, keys, n_partitions=0):
        return self.repartition(keys, n_partitions, by_range=True)

    def join(self, right, keys, how="inner", plan="auto", right_keys=None, n_partitions=0):
        desc = _join_desc(
            keys=_names(keys),
            right_keys=_names(right_keys),
            type=JOINS.index(how),
            plan=PLANS.index(plan),
            n_partitions=n_partitions,
        )
        return Table(lib.gdrt_table_join(self, right, desc))

    def group_by(self, keys, aggregates, n_partitions=0):
        """An aggregate is an operation and a column, which is None for a count of rows."""
        items = [Aggregate(AGGREGATES.index(op), _text(column)) for op, column in aggregates]
        desc = _group_desc(
            keys=_names(keys),
            aggregates=(Aggregate * len(items))(*items) if items else None,
            n_aggregates=len(items),
            n_partitions=n_partitions,
        )
        return Table(lib.gdrt_table_group_by(self, desc))

    def sort(self, keys, orders=None, n_partitions=0):
        flags = (c_uint32 * len(orders))(*orders) if orders else None
        desc = _sort_desc(keys=_names(keys), orders=flags, n_partitions=n_partitions)
        return Table(lib.gdrt_table_sort(self, desc))


class Runtime:
    def __init__(self, handle):
        self._as_parameter_ = handle
        self.n_workers = lib.gdrt_worker_count(self)

    def table(self, data, n_partitions=0):
        """Of a record batch, a struct array, or anything that gives an Arrow stream."""
        if _is_batch(data):
            return Table(lib.gdrt_table_from_arrow(self, *_export_batch(data), n_partitions))
        load = lib.gdrt_table_from_arrow_stream
        return Table(_with_stream(data, lambda stream: load(self, stream, n_partitions)))

    def table_from_tasks(self, function, arguments, schema=None):
        """With a partition for each of the arguments, which `function` returns on a worker."""
        futures = (Handle * len(arguments))()
        for i, argument in enumerate(arguments):
            place = byref(futures, i * ctypes.sizeof(Handle))
            _check(lib.gdrt_submit(self, _python_task(function, [argument]), place))
        make = lib.gdrt_table_from_futures
        table = Table(_with_schema(schema, lambda batch: make(self, batch, futures, len(futures))))
        for future in futures:
            lib.gdrt_release(future)
        return table

    def worker_figures(self):
        stats = POINTER(Stats)()
        _check(lib.gdrt_stats_collect(self, byref(stats)))
        workers = stats[0].workers[: stats[0].n_workers]
        copies = [WorkerStats.from_buffer_copy(worker.contents) for worker in workers]
        lib.gdrt_stats_free(stats)
        return copies

    def peak_bytes(self):
        """The most that any worker's host or device pool has had in use."""
        return max(max(each.host_peak, each.device_peak) for each in self.worker_figures())


def _run_task(task):
    args = ctypes.string_at(lib.gdrt_task_args(task), lib.gdrt_task_args_size(task))
    function, arguments = pickle.loads(args)
    count = lib.gdrt_task_input_count(task)
    inputs = [_import_batch(lib.gdrt_task_input_arrow, task, i) for i in range(count)]
    made = function(*inputs, *arguments)
    if _is_batch(made):
        return lib.gdrt_task_output_arrow(task, 0, *_export_batch(made))
    return _with_stream(made, lambda stream: lib.gdrt_task_output_arrow_stream(task, 0, stream))


@ctypes.CFUNCTYPE(c_int, Handle)
def _task(task):
    try:
        return _run_task(task)
    except Exception:
        return lib.gdrt_task_fail(task, b"%s", traceback.format_exc(-1).encode())


def main(driver):
    """Run the job. On rank 0, `driver` takes a Runtime and returns the exit status."""

    @ctypes.CFUNCTYPE(c_int, Handle, c_int, c_void_p)
    def drive(rt, argc, argv):
        try:
            return driver(Runtime(rt))
        except Exception:
            traceback.print_exc()
            return 1

    _check(lib.gdrt_register(b"python", _task))
    return lib.gdrt_main(1, _names(["tables"]), drive)
