/* Sharing out the growth of tasks that were not measured. */
#include "worker/growth_state.h"

/* How the kinds' predictions are made to add up to the growth that is unsorted. */
typedef struct fit {
    double variance; /* of them all */
    double discount; /* for each unit of a prediction's variance, so a sure one loses nothing */
    double factor;   /* for what is left */
} fit_t;

static estimate_t predict(const kind_growth_t *kind, int part, double discount)
{
    estimate_t predicted = tally_predict(&kind->tallies[part], kind->n_unmeasured);
    predicted.value -= discount * predicted.variance;
    return predicted.value > 0 ? predicted : (estimate_t){0};
}

static estimate_t predict_all(const growth_t *growth, int part, double discount)
{
    estimate_t all = {0};
    for (uint32_t i = 0; i < growth->n_kinds; i++) {
        const estimate_t one = predict(&growth->kinds[i], part, discount);
        all.value += one.value;
        all.variance += one.variance;
    }
    return all;
}

/* What kinds surely free of the others' memory, which is therefore no error in their means. */
static double predict_freed(const growth_t *growth, int part)
{
    double freed = 0;
    for (const kind_growth_t *kind = growth->kinds; kind < growth->kinds + growth->n_kinds;
         kind++) {
        const estimate_t one = tally_predict(&kind->tallies[part], kind->n_unmeasured);
        if (one.value < 0 && one.value * one.value > 9 * one.variance)
            freed -= one.value;
    }
    return freed;
}

/* Predictions far below it stay there: the application's own threads may have caused the rest. */
static fit_t find_fit(const growth_t *growth, int part)
{
    const double unsorted = (double)growth->unsorted[part];
    estimate_t all = predict_all(growth, part, 0);
    if (unsorted <= 0 || all.value <= 0)
        return (fit_t){0};
    const double taken = unsorted + predict_freed(growth, part);
    fit_t fit = {.variance = all.variance};
    /* Each round but the last brings a kind to zero, and leaves the rest to the others. */
    for (uint32_t i = 0; i < growth->n_kinds && all.value > taken + 1 && all.variance > 0; i++) {
        fit.discount += (all.value - taken) / all.variance;
        all = predict_all(growth, part, fit.discount);
    }
    fit.factor = unsorted >= 2 * all.value ? 2 : unsorted / all.value;
    return fit;
}

/* Only what was measured, unless the estimate passes a mebibyte by two standard errors. */
static int64_t sure_growth(const kind_growth_t *kind, const fit_t fits[GROWTH_PARTS])
{
    estimate_t grown = {(double)total(kind->known), 0};
    for (int part = 0; part < GROWTH_PARTS; part++) {
        const fit_t fit = fits[part];
        const estimate_t unmeasured = predict(kind, part, fit.discount);
        grown.value += fit.factor * unmeasured.value;
        if (fit.variance > 0) /* the sum is known, so it is no less sure than the others together */
            grown.variance += unmeasured.variance * (1 - unmeasured.variance / fit.variance);
    }
    const double margin = grown.value - (double)MIB;
    return margin >= 0 && margin * margin >= 4 * grown.variance ? (int64_t)grown.value
                                                                : total(kind->known);
}

static size_t rank_share(growth_share_t *shares, size_t count, size_t most, growth_share_t share)
{
    size_t at = count;
    for (; at && shares[at - 1].bytes < share.bytes; at--)
        if (at < most)
            shares[at] = shares[at - 1];
    if (at < most)
        shares[at] = share;
    return min_u64(count + 1, most);
}

size_t growth_largest(const growth_t *growth, growth_share_t *shares, size_t most)
{
    const uint64_t whole = growth->trend.last - min_u64(growth->trend.last, growth->trend.first);
    const fit_t fits[GROWTH_PARTS] = {find_fit(growth, 0), find_fit(growth, 1)};
    size_t count = 0;
    for (uint32_t i = 0; whole >= MIB && i < growth->n_kinds; i++) {
        const kind_growth_t *kind = &growth->kinds[i];
        const int64_t bytes = sure_growth(kind, fits);
        if (bytes >= MIB)
            count = rank_share(shares, count, most,
                               (growth_share_t){i, (uint64_t)bytes, kind->n_tasks});
    }
    for (size_t i = 0; i < count; i++) /* another kind may have freed what this one took */
        shares[i].bytes = min_u64(shares[i].bytes, whole);
    return count;
}
