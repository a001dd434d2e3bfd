"""The rows that gdrt-bench generates, and its checksum, for the peers.

This follows harness/{random,digest,key_text}.h, merge/data.h and keyed/data.h. Should the two
drift apart, the engines' checksums differ and the comparison fails.
"""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Words: TypeAlias = NDArray[np.uint64]

SEED = 1
KEY_TEXT_MIN, KEY_TEXT_MAX = 11, 25
ROWS_AT_ONCE = 1 << 20


def words(start: int, stop: int) -> Words:
    return np.arange(start, stop, dtype=np.uint64)


def mix(x: Words) -> Words:
    x = (x ^ x >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ x >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return x ^ x >> np.uint64(31)


def random_at(seed: Words | int, index: Words | int) -> Words:
    seeds, indexes = (np.atleast_1d(np.asarray(each, np.uint64)) for each in (seed, index))
    return mix(seeds + (indexes + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15))


def seed_for(*path: int) -> int:
    seed = SEED
    for step in path:
        seed = int(random_at(seed, step)[0])
    return seed


def permute(seed: int, n: int, indexes: Words) -> Words:
    bits = ((n - 1) | 1).bit_length()
    x = indexes.copy()
    for step in range(4):
        x += np.uint64(seed >> 11 * step)
        x *= np.uint64(0xD1342543DE82EF95)
        x &= np.uint64((1 << bits) - 1)
        x ^= x >> np.uint64((bits + 1) // 2)
    if (outside := x >= n).any():
        x[outside] = permute(seed, n, x[outside])
    return x


def permutation(seed: int, n: int) -> Words:
    return permute(seed, n, words(0, n))


def spell(keys: Words) -> Any:
    letters = random_at(keys, 0)
    lengths = KEY_TEXT_MIN + (letters % (KEY_TEXT_MAX - KEY_TEXT_MIN + 1)).astype(np.int32)
    text = np.empty((len(keys), KEY_TEXT_MAX), np.uint8)
    for i in range(KEY_TEXT_MIN):
        text[:, i] = ord("0") + (keys >> np.uint64(6 * (KEY_TEXT_MIN - 1 - i)) & np.uint64(63))
    for i in range(KEY_TEXT_MAX - KEY_TEXT_MIN):
        text[:, KEY_TEXT_MIN + i] = ord("a") + (letters >> np.uint64(4 * i) & np.uint64(15))
    data = text[np.arange(KEY_TEXT_MAX) < lengths[:, None]]
    offsets = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    return pa.StringArray.from_buffers(len(keys), pa.py_buffer(offsets), pa.py_buffer(data))


def unspell(column: Any) -> Words:
    text = column.cast(pa.large_string()).combine_chunks()
    _, offsets, data = text.buffers()
    starts = np.frombuffer(offsets, np.int64)[text.offset :][: len(text)]
    keys = np.zeros(len(text), np.uint64)
    for i in range(KEY_TEXT_MIN):
        keys = (keys << np.uint64(6)) + np.frombuffer(data, np.uint8)[starts + i] - ord("0")
    return keys


def checksum(table: Any) -> str:
    """Depends on whole rows, and not on their order."""
    key, *others = (
        column.to_numpy().view(np.uint64) if column.type == pa.int64() else unspell(column)
        for column in table.columns
    )
    third = others[1] if len(others) > 1 else 0
    return f"{int(random_at(random_at(mix(key), others[0]), third).sum()):016x}"


@dataclass(frozen=True)
class Shape:
    rows: int  # in each chunk
    chunks: int
    scramble_keys: bool
    string_keys: bool

    def table(self, keys: Words, name: str, values: Words) -> Any:
        keys = mix(keys) if self.scramble_keys else keys
        column = keys.view(np.int64)
        if self.string_keys:
            starts = range(0, len(keys), ROWS_AT_ONCE)
            column = pa.chunked_array([spell(keys[i : i + ROWS_AT_ONCE]) for i in starts])
        return pa.table({"key": column, name: values.view(np.int64)})


def other_chunk(shape: Shape, chunk: int, fraction: float) -> tuple[Words, Words]:
    order, payload, matches = 2, 3, 4
    rows, window = shape.rows, shape.rows // shape.chunks
    drawn = words(0, max(int(window * fraction), 1))
    keys = [
        permute(seed_for(matches, chunk, i), window, drawn) + np.uint64(i * rows + chunk * window)
        for i in range(shape.chunks)
    ]
    unmatched = (shape.chunks + chunk) * rows
    keys.append(words(unmatched, unmatched + rows - shape.chunks * len(drawn)))
    slots = permutation(seed_for(order, chunk), rows)
    return np.concatenate(keys)[slots], permute(seed_for(payload, chunk), rows, slots)


def merge_tables(shape: Shape, fraction: float) -> dict[str, Any]:
    order, payload = 0, 1
    chunks = range(shape.chunks)
    payloads = np.concatenate([permutation(seed_for(payload, i), shape.rows) for i in chunks])
    keys = permutation(seed_for(order, 0), len(payloads))
    other_keys, other_payloads = np.hstack([other_chunk(shape, j, fraction) for j in chunks])
    return {
        "build": shape.table(keys, "payload", payloads[keys]),
        "other": shape.table(other_keys, "payload", other_payloads),
    }


def groupby_tables(shape: Shape, groups: int) -> dict[str, Any]:
    tickets = permutation(seed_for(0), shape.rows * shape.chunks)
    values = (random_at(seed_for(1), tickets) >> np.uint64(40)) - np.uint64(1 << 23)
    return {"source": shape.table(tickets % np.uint64(groups), "value", values)}


def sort_tables(shape: Shape) -> dict[str, Any]:
    tickets = permutation(seed_for(0), shape.rows * shape.chunks)
    return {"source": shape.table(tickets, "value", words(0, len(tickets)))}
