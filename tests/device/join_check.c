/* Runs joins on every rig, against the reference. */
#include "check.h"
#include "reference.h"
#include "suite.h"

static digest_t consume_output(sample_t *output)
{
    assert_true(output->n_slabs == 1 && output->slabs[0].columns);
    const digest_t digest = digest_of(output);
    sample_free(output);
    return digest;
}

static digest_t join_on(rig_t *rig, const sample_t *left, const sample_t *right, join_spec_t spec)
{
    sample_t output = {0};
    if (!rig_join(rig, left, right, spec, &output))
        fail_msg("%s: %s", rig->label, rig->fault.text);
    return consume_output(&output);
}

static void check_digest(const rig_t *rig, join_type_t type, digest_t found, digest_t expected)
{
    static const char *const names[] = {"inner", "left", "right", "full", "semi", "anti"};
    char label[sizeof rig->label + 16];
    (void)snprintf(label, sizeof label, "%s, %s join", rig->label, names[type]);
    assert_same_digest(label, found, expected);
}

uint64_t check_join_of(suite_t *suite, const sample_t *left, const sample_t *right,
                       join_spec_t spec)
{
    const digest_t expected = reference_join(left, right, spec.type);
    for (rig_t *rig = suite->rigs; rig < suite->rigs + suite->n_rigs; rig++)
        check_digest(rig, spec.type, join_on(rig, left, right, spec), expected);
    return expected.rows;
}

uint64_t check_joins(suite_t *suite, sample_spec_t left, sample_spec_t right, unsigned types)
{
    sample_t sides[] = {sample_make(&left, 1), sample_make(&right, 2)};
    join_spec_t spec = {0};
    uint64_t fewest = UINT64_MAX;
    for (spec.type = JOIN_INNER; spec.type <= JOIN_ANTI; spec.type++)
        if (types & JOINS_OF(spec.type)) {
            const uint64_t rows = check_join_of(suite, &sides[0], &sides[1], spec);
            fewest = rows < fewest ? rows : fewest;
        }
    sample_free(&sides[0]);
    sample_free(&sides[1]);
    return fewest;
}

uint64_t check_join(suite_t *suite, sample_spec_t left, sample_spec_t right)
{
    return check_joins(suite, left, right, JOINS_OF(JOIN_INNER));
}

static sample_t one_partition(const sample_t *partitions, uint32_t index)
{
    sample_t view = *partitions;
    view.slabs += index;
    view.n_slabs = 1;
    return view;
}

static digest_t partition_and_join(rig_t *rig, const sample_t sides[2], join_spec_t spec,
                                   uint32_t n_partitions)
{
    const bool keeps_lone_rows[] = {
        spec.type == JOIN_LEFT || spec.type == JOIN_FULL || spec.type == JOIN_ANTI,
        spec.type == JOIN_RIGHT || spec.type == JOIN_FULL,
    };
    sample_t parts[2] = {0};
    for (int side = 0; side < 2; side++) {
        const partition_spec_t partition = {.n_partitions = n_partitions,
                                            .for_join = true,
                                            .drop_null_keys = !keeps_lone_rows[side]};
        assert_true(rig_partition(rig, &sides[side], partition, &parts[side]));
    }
    digest_t total = {0};
    for (uint32_t i = 0; i < n_partitions; i++) {
        const sample_t left = one_partition(&parts[0], i);
        const sample_t right = one_partition(&parts[1], i);
        const digest_t digest = join_on(rig, &left, &right, spec);
        total = (digest_t){total.rows + digest.rows, total.sum + digest.sum};
    }
    sample_free(&parts[0]);
    sample_free(&parts[1]);
    return total;
}

void check_partitioned_join(suite_t *suite, sample_spec_t left, sample_spec_t right,
                            join_type_t type, uint32_t n_partitions)
{
    const join_spec_t spec = {type};
    sample_t sides[] = {sample_make(&left, 1), sample_make(&right, 2)};
    const digest_t expected = reference_join(&sides[0], &sides[1], spec.type);
    assert_true(expected.rows > 0);
    for (rig_t *rig = suite->rigs; rig < suite->rigs + suite->n_rigs; rig++)
        check_digest(rig, spec.type, partition_and_join(rig, sides, spec, n_partitions), expected);
    sample_free(&sides[0]);
    sample_free(&sides[1]);
}

void check_join_refusals(suite_t *suite, sample_spec_t spec, join_type_t type)
{
    sample_t left = sample_make(&spec, 1);
    sample_t right = sample_make(&spec, 2);
    const digest_t expected = reference_join(&left, &right, type);
    for (rig_t *rig = suite->rigs; rig < suite->rigs + suite->n_rigs; rig++) {
        sample_t output = {0};
        RIG_REFUSE_EACH_REQUEST(rig, rig_join(rig, &left, &right, (join_spec_t){type}, &output));
        check_digest(rig, type, consume_output(&output), expected);
    }
    sample_free(&left);
    sample_free(&right);
}
