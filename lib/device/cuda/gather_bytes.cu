/* Gathers strings and opaque values.
 *
 * Blocks share out the bytes of the output, not its rows (see tile.cuh), and a thread puts together
 * one aligned word of them at a time. So writes coalesce, and a long value is like any other.
 * A null string is made empty, and a null opaque value zero. */
#include "device/cuda/bytes.cuh"
#include "device/cuda/gather_source.cuh"

namespace
{

/* The values of a tile. Bytes are counted from its first. */
struct Pieces {
    uint64_t starts[TILE_ROWS + 1];
    const uint8_t *sources[TILE_ROWS]; /* NULL for a null */
    bool in_words[TILE_ROWS];
};

} // namespace

DEVICE_FUNCTION Bytes source_bytes(const gather_column_t &column, uint64_t output_row)
{
    Bytes bytes = {nullptr, column.type.width, false};
    with_source(column, output_row, source_row(column.from, output_row),
                [&](const gather_source_t &source, Position at) {
                    if (!value_is_null(source_array(source, at), at.row))
                        bytes = bytes_at(source.relation, source.column, column.type, at);
                });
    return bytes;
}

static __global__ void __launch_bounds__(THREADS)
    measure_tiles(const gpu_relation_t output, const gather_column_t column, uint64_t *tile_bytes)
{
    Tile tile = find_tile(output, blockIdx.x);
    uint64_t size = 0;
    for (uint32_t row = threadIdx.x; row < tile.rows; row += THREADS)
        size += column.type.kind == VALUE_BYTES ? source_bytes(column, tile.first_row + row).size
                                                : column.type.width;
    store_block_sum(size, tile_bytes + blockIdx.x);
}

static __global__ void __launch_bounds__(THREADS)
    measure_slabs(const gpu_relation_t output, const uint64_t *tile_starts, uint64_t *slab_bytes)
{
    uint32_t slab = blockIdx.x * THREADS + threadIdx.x;
    if (slab >= output.n_slabs)
        return;
    uint32_t end = slab + 1 < output.n_slabs ? output.slabs[slab + 1].first_tile : output.n_tiles;
    slab_bytes[slab] = tile_starts[end] - tile_starts[output.slabs[slab].first_tile];
}

DEVICE_FUNCTION void list_pieces(const gather_column_t &column, const Tile &tile, Pieces &pieces)
{
    uint64_t *sizes = pieces.starts + 1; /* which become the ends */
    for (uint32_t row = threadIdx.x; row < tile.rows; row += THREADS) {
        Bytes bytes = source_bytes(column, tile.first_row + row);
        sizes[row] = bytes.size;
        pieces.sources[row] = bytes.start;
        pieces.in_words[row] = bytes.in_words;
    }
    if (threadIdx.x == 0)
        pieces.starts[0] = 0;
    __syncthreads();

    uint32_t first = threadIdx.x * ITEMS, end = min(first + ITEMS, tile.rows);
    uint64_t mine = 0;
    for (uint32_t row = first; row < end; row++)
        mine += sizes[row];
    uint64_t running = sum_of_earlier_threads(mine);
    for (uint32_t row = first; row < end; row++)
        sizes[row] = running += sizes[row];
    __syncthreads();
}

/* From 1 to 8 of the tile's bytes. */
DEVICE_FUNCTION uint64_t assemble(const Pieces &pieces, uint32_t rows, uint64_t at, uint32_t size)
{
    uint64_t word = 0;
    uint32_t row = 0;
    for (uint32_t done = 0; done < size; row++) {
        /* A search also gets past any number of empty strings. */
        if (pieces.starts[row + 1] <= at)
            row = last_index_where(rows, [&](uint32_t next) { return pieces.starts[next] <= at; });
        auto taken = static_cast<uint32_t>(min(pieces.starts[row + 1] - at, uint64_t{size - done}));
        if (const uint8_t *source = pieces.sources[row])
            word |= load_bytes(source + (at - pieces.starts[row]), taken, pieces.in_words[row])
                    << 8 * done;
        done += taken;
        at += taken;
    }
    return word;
}

/* `tile_start` is where the tile's bytes start in `to`. A word at either end of the share may be
 * partly another block's. */
DEVICE_FUNCTION void copy_share(const Pieces &pieces, uint32_t rows, const Share &share,
                                uint8_t *to, uint64_t tile_start)
{
    uint64_t first = tile_start + share.skipped, end = first + share.size;
    for (uint64_t word_start = (first / WORD_BYTES + threadIdx.x) * WORD_BYTES; word_start < end;
         word_start += THREADS * WORD_BYTES) {
        uint64_t at = max(word_start, first);
        auto size = static_cast<uint32_t>(min(word_start + WORD_BYTES, end) - at);
        uint64_t word = assemble(pieces, rows, at - tile_start, size);
        if (size == WORD_BYTES) {
            *reinterpret_cast<uint64_t *>(to + at) = word;
            continue;
        }
#pragma unroll 1
        for (uint32_t i = 0; i < size; i++)
            to[at + i] = static_cast<uint8_t>(word >> 8 * i);
    }
}

static __global__ void __launch_bounds__(THREADS)
    gather_bytes(const gpu_relation_t output, const gather_column_t column, uint32_t index,
                 const uint64_t *tile_starts)
{
    __shared__ Pieces pieces;
    Share share = find_share(tile_starts, output.n_tiles, GATHER_WINDOW_BYTES);
    Tile tile = find_tile(output, share.tile);
    list_pieces(column, tile, pieces);

    gpu_slab_t slab = output.slabs[tile.start.slab];
    array_t to = slab_arrays(output, tile.start.slab)[index];
    uint64_t tile_start = tile_starts[share.tile] - tile_starts[slab.first_tile];
    bool has_offsets = column.type.kind == VALUE_BYTES;
    if (has_offsets && share.skipped == 0) {
        uint32_t n_offsets = tile.rows + (tile.start.row + tile.rows == slab.rows);
        for (uint32_t row = threadIdx.x; row < n_offsets; row += THREADS)
            static_cast<uint64_t *>(to.values)[tile.start.row + row] =
                tile_start + pieces.starts[row];
    }
    copy_share(pieces, tile.rows, share, has_offsets ? to.bytes : static_cast<uint8_t *>(to.values),
               tile_start);
}

void launch_measure_bytes(const gpu_relation_t *output, const gather_column_t *column,
                          uint64_t *tile_starts, uint64_t *slab_bytes, cudaStream_t stream)
{
    measure_tiles<<<output->n_tiles, THREADS, 0, stream>>>(*output, *column, tile_starts);
    launch_scan(tile_starts, tile_starts, tile_starts + output->n_tiles, output->n_tiles, 1,
                stream);
    measure_slabs<<<output->n_slabs / THREADS + 1, THREADS, 0, stream>>>(*output, tile_starts,
                                                                         slab_bytes);
}

void launch_gather_bytes(const gpu_relation_t *output, const gather_column_t *column,
                         uint32_t index, const uint64_t *tile_starts, uint64_t total_bytes,
                         cudaStream_t stream)
{
    uint32_t n_shares = count_shares(output->n_tiles, total_bytes, GATHER_WINDOW_BYTES);
    gather_bytes<<<n_shares, THREADS, 0, stream>>>(*output, *column, index, tile_starts);
}
