#include "exchange.h"

#include <stdlib.h>

enum { LARGEST_OFFSET = 1000 };

uint64_t exchange_piece_size(const exchange_t *exchange, uint32_t split, uint32_t partition)
{
    const uint64_t piece = (uint64_t)split * exchange->n_partitions + partition;
    if (draw(exchange->seed, 2 * piece, 100) < exchange->empty_percent)
        return 0;
    if (exchange->equal_pieces)
        return exchange->largest_piece;
    return 1 + draw(exchange->seed, 2 * piece + 1, exchange->largest_piece);
}

static pattern_t input_pattern(const exchange_t *exchange, uint32_t split)
{
    return pattern_of(scramble(exchange->seed) + split, LARGEST_OFFSET + exchange->largest_piece);
}

static pattern_t piece_pattern(const exchange_t *exchange, uint32_t split, uint32_t partition)
{
    return pattern_slice(input_pattern(exchange, split), partition % LARGEST_OFFSET,
                         exchange_piece_size(exchange, split, partition));
}

/* Pieces are by turns slices of the input and outputs of their own. */
static gdrt_status_t make_piece(gdrt_task_t *task, const exchange_t *exchange, uint32_t partition)
{
    const uint32_t split = gdrt_task_index(task);
    const pattern_t piece = piece_pattern(exchange, split, partition);
    if (piece.size == 0 && partition % 3 != 0)
        return GDRT_OK; /* an empty piece need not be made */
    if ((split + partition) % 2)
        return gdrt_task_forward(task, partition, 0, partition % LARGEST_OFFSET, piece.size);
    return output_pattern(task, partition, piece, exchange->memory);
}

static gdrt_status_t split_input(gdrt_task_t *task)
{
    const exchange_t *exchange = gdrt_task_args(task);
    if (gdrt_task_input_count(task) != 1 || gdrt_task_output_count(task) != exchange->n_partitions)
        return gdrt_task_fail(task, "a split has the wrong number of inputs or outputs");
    for (uint32_t partition = 0; partition < exchange->n_partitions; partition++)
        TRY(make_piece(task, exchange, partition));
    if (exchange->flaw == LAST_SPLIT_FAILS && gdrt_task_index(task) == exchange->n_inputs - 1)
        return gdrt_task_fail(task, "the last split gave up");
    return GDRT_OK;
}

static gdrt_status_t combine_pieces(gdrt_task_t *task)
{
    const exchange_t *exchange = gdrt_task_args(task);
    receipt_t receipt = {.partition = gdrt_task_index(task), .worker = gdrt_task_worker(task)};
    if (gdrt_task_input_count(task) != exchange->n_inputs)
        return gdrt_task_fail(task, "a combine has %u inputs", gdrt_task_input_count(task));
    for (uint32_t split = 0; split < exchange->n_inputs; split++) {
        const pattern_t piece = piece_pattern(exchange, split, receipt.partition);
        TRY(verify_input(task, split, piece));
        receipt.bytes += piece.size;
    }
    if (exchange->flaw == FIRST_COMBINE_FAILS && receipt.partition == 0)
        return gdrt_task_fail(task, "the first combine gave up");
    return gdrt_task_return(task, &receipt, sizeof receipt);
}

void register_exchange_kinds(void)
{
    gdrt_register("split_input", split_input);
    gdrt_register("combine_pieces", combine_pieces);
}

void exchange_submit(gdrt_t *rt, const exchange_t *exchange, gdrt_future_t **receipts)
{
    gdrt_future_t **inputs = allocate(exchange->n_inputs, sizeof(gdrt_future_t *));
    for (uint32_t i = 0; i < exchange->n_inputs; i++)
        inputs[i] = submit_make(rt, GDRT_ON_WORKER(i % gdrt_worker_count(rt)),
                                input_pattern(exchange, i), exchange->memory);
    gdrt_shuffle(rt,
                 &GDRT_SHUFFLE_DESC(.split = "split_input", .combine = "combine_pieces",
                                    .args = exchange, .args_size = sizeof *exchange,
                                    .inputs = inputs, .n_inputs = exchange->n_inputs,
                                    .n_partitions = exchange->n_partitions),
                 receipts);
    for (uint32_t i = 0; i < exchange->n_inputs; i++)
        gdrt_release(inputs[i]);
    free(inputs);
}

bool exchange_run(gdrt_t *rt, const exchange_t *exchange)
{
    gdrt_future_t **receipts = allocate(exchange->n_partitions, sizeof(gdrt_future_t *));
    exchange_submit(rt, exchange, receipts);
    bool ok = true;
    for (uint32_t partition = 0; partition < exchange->n_partitions; partition++)
        ok &= finish(receipts[partition]);
    free(receipts);
    return ok;
}
