#include "sched/copies.h"

#define NO_SITE UINT32_MAX

enum { MOST_SPREADS = 1024 }; /* a host has 4,096 shared segments, and UCX and MPI need some */

typedef struct line {
    uint32_t first, last;
} line_t;

typedef struct spread {
    site_t *sites;
    size_t capacity;
    line_t wanting, sources;
    size_t n_asked;
    uint64_t serial;
    uint32_t most_sends; /* for one site, however slow the others are */
} spread_t;

static void line_join(spread_t *spread, line_t *line, uint32_t site)
{
    spread->sites[site].next = NO_SITE;
    *(line->first == NO_SITE ? &line->first : &spread->sites[line->last].next) = site;
    line->last = site;
}

static uint32_t line_take(const spread_t *spread, line_t *line)
{
    const uint32_t site = line->first;
    line->first = spread->sites[site].next;
    return site;
}

static uint32_t site_number(const node_t *node, uint32_t peer, uint32_t host)
{
    return node->value->home == HOME_DEVICE ? peer : host;
}

const site_t *spread_site(const node_t *node, const worker_state_t *worker)
{
    const spread_t *spread = node->copies ? node->copies->spread : NULL;
    const uint32_t number = site_number(node, worker->peer, worker->host);
    if (!spread || number >= spread->capacity || spread->sites[number].state == SITE_EMPTY)
        return NULL;
    return &spread->sites[number];
}

/* NULL when out of memory. */
static site_t *reach_site(sched_t *sched, const node_t *node, uint32_t peer)
{
    spread_t *spread = node->copies->spread;
    const uint32_t number = site_number(node, peer, sched->peers[peer].host);
    if (ARRAY_RESERVE(spread->sites, spread->capacity, (size_t)number + 1))
        return &spread->sites[number];
    sched->out_of_memory = true;
    return NULL;
}

/* With NO_SITE for a keeper that has a copy of its own, or will have, or is to ask the owner. */
static void ask_keeper(sched_t *sched, node_t *node, site_t *site, uint32_t source)
{
    spread_t *spread = node->copies->spread;
    writer_t *batch = mailbag_to(sched->actions, site->keeper);
    const size_t begun = message_begin(batch, MSG_KEEP);
    write_u64(batch, spread->serial);
    copies_describe(node, source == NO_SITE ? node->value->owner : spread->sites[source].keeper,
                    batch);
    message_end(batch, begun);
    site->state = SITE_PENDING;
    site->source = source;
    site->is_asked = true;
    spread->n_asked++;
    node->refs++;
}

/* NO_SITE if there is none. A copy on a GPU that has failed is lost. */
static uint32_t take_source(const sched_t *sched, const node_t *node)
{
    spread_t *spread = node->copies->spread;
    while (spread->sources.first != NO_SITE) {
        const uint32_t site = line_take(spread, &spread->sources);
        const worker_state_t *keeper = workers_find(sched, spread->sites[site].keeper);
        if (node->value->home != HOME_DEVICE || !keeper || !keeper->quarantine)
            return site;
    }
    return NO_SITE;
}

static void pair_sites(sched_t *sched, node_t *node)
{
    spread_t *spread = node->copies->spread;
    while (spread->wanting.first != NO_SITE) {
        const uint32_t source = take_source(sched, node);
        if (source == NO_SITE && spread->n_asked) /* an answer may bring one */
            return;
        ask_keeper(sched, node, &spread->sites[line_take(spread, &spread->wanting)], source);
    }
}

void spread_begin(sched_t *sched, node_t *node)
{
    copies_t *copies = node->copies;
    if (sched->n_spreads >= MOST_SPREADS)
        return;
    spread_t *spread = copies->spread = malloc(sizeof *spread);
    if (!spread) {
        sched->out_of_memory = true;
        return;
    }
    sched->n_spreads++;
    const uint64_t n_sites = node->value->home == HOME_DEVICE ? sched->n_workers : sched->n_hosts;
    *spread = (spread_t){.wanting.first = NO_SITE,
                         .sources.first = NO_SITE,
                         .serial = ++sched->last_serial,
                         .most_sends = 64 - (uint32_t)__builtin_clzll(n_sites)};
    site_t *origin = reach_site(sched, node, node->value->owner);
    if (!origin)
        return;
    *origin = (site_t){.state = SITE_PRIVATE, .keeper = node->value->owner};
    line_join(spread, &spread->sources, (uint32_t)(origin - spread->sites));
    for (size_t i = 0; i < min_u64(copies->n_holders, FEW_HOLDERS); i++) {
        const uint32_t holder = sched->workers[copies->few[i]]->peer;
        site_t *site = reach_site(sched, node, holder);
        if (site && site->state == SITE_EMPTY) {
            site->keeper = holder;
            ask_keeper(sched, node, site, NO_SITE);
        }
    }
}

static void tell_where(sched_t *sched, const node_t *node, const site_t *site, uint32_t peer)
{
    writer_t *batch = mailbag_to(sched->actions, peer);
    const size_t begun = message_begin(batch, MSG_ATTACH);
    write_bytes(batch, &site->segment, sizeof site->segment);
    copies_describe(node, site->state == SITE_READY ? site->keeper : node->value->owner, batch);
    message_end(batch, begun);
}

void spread_to(sched_t *sched, node_t *node, const worker_state_t *worker)
{
    spread_t *spread = node->copies->spread;
    site_t *site = reach_site(sched, node, worker->peer);
    if (!site)
        return;
    if (site->state == SITE_EMPTY) {
        *site = (site_t){.state = SITE_PENDING, .keeper = worker->peer};
        line_join(spread, &spread->wanting, (uint32_t)(site - spread->sites));
        pair_sites(sched, node);
    } else if (site->state == SITE_PRIVATE) {
        ask_keeper(sched, node, site, NO_SITE);
    } else if (site->segment.stamp && !copies_held_by(node, worker)) {
        tell_where(sched, node, site, worker->peer);
    }
}

static void tell_site(sched_t *sched, const node_t *node, const site_t *site)
{
    if (site->state == SITE_FAILED)
        tell_where(sched, node, site, site->keeper);
    if (node->value->home == HOME_DEVICE)
        return;
    const worker_state_t *worker = sched->first_on_host[sched->peers[site->keeper].host];
    for (; worker; worker = worker->next_on_host)
        if (worker->peer != site->keeper && copies_held_by(node, worker))
            tell_where(sched, node, site, worker->peer);
}

bool spread_kept(sched_t *sched, uint32_t peer, reader_t *body, fault_t *fault)
{
    const wire_kept_t *kept = READ(body, wire_kept_t);
    node_t *node = kept ? idmap_get(&sched->nodes, kept->id) : NULL;
    spread_t *spread = node && node->copies ? node->copies->spread : NULL;
    if (kept && sched->config.survives && (!spread || spread->serial != kept->serial))
        return true; /* its object has lost its value, or changed its owner, since */
    site_t *site = spread ? reach_site(sched, node, peer) : NULL;
    if (!site || !site->is_asked || site->keeper != peer)
        return reject_message(fault);
    const bool tries_again = site->is_orphan && !kept->succeeded;
    site->is_asked = site->is_orphan = false;
    site->state = kept->succeeded ? SITE_READY : tries_again ? SITE_PENDING : SITE_FAILED;
    if (tries_again)
        line_join(spread, &spread->wanting, (uint32_t)(site - spread->sites));
    site->segment = kept->segment;
    if (kept->succeeded && peer != node->value->owner)
        line_join(spread, &spread->sources, (uint32_t)(site - spread->sites));
    if (site->source != NO_SITE) {
        site_t *source = &spread->sites[site->source];
        source->n_sends += site->state == SITE_READY;
        if (source->n_sends < spread->most_sends)
            line_join(spread, &spread->sources, site->source);
    }
    if (node->refs > spread->n_asked--) { /* somebody still wants it */
        if (!tries_again)
            tell_site(sched, node, site);
        pair_sites(sched, node);
    }
    node_release(sched, node);
    return true;
}

static void form_lines_afresh(const node_t *node)
{
    spread_t *spread = node->copies->spread;
    site_t *sites = spread->sites;
    spread->wanting.first = spread->sources.first = NO_SITE;
    for (size_t i = 0; i < spread->capacity; i++)
        if (sites[i].is_asked && sites[i].source != NO_SITE)
            sites[sites[i].source].is_sending = true;
    for (uint32_t i = 0; i < spread->capacity; i++) {
        const bool has_it = sites[i].state == SITE_READY ||
                            (sites[i].state != SITE_EMPTY && sites[i].keeper == node->value->owner);
        if (sites[i].state == SITE_PENDING && !sites[i].is_asked)
            line_join(spread, &spread->wanting, i);
        else if (has_it && !sites[i].is_sending && sites[i].n_sends < spread->most_sends)
            line_join(spread, &spread->sources, i);
        sites[i].is_sending = false;
    }
}

/* A neighbour that has the copy attached, or waits for it, becomes its keeper. */
static site_t succeed_keeper(const sched_t *sched, const node_t *node, uint32_t host)
{
    const worker_state_t *worker =
        node->value->home == HOME_DEVICE ? NULL : sched->first_on_host[host];
    while (worker && !copies_held_by(node, worker))
        worker = worker->next_on_host;
    return worker ? (site_t){.state = SITE_PENDING, .keeper = worker->peer} : (site_t){0};
}

void spread_do_without(sched_t *sched, node_t *node, const worker_state_t *worker)
{
    spread_t *spread = node->copies->spread;
    const site_t *site = spread_site(node, worker);
    if (!site || site->keeper != worker->peer)
        return;
    const uint32_t number = (uint32_t)(site - spread->sites);
    spread->n_asked -= site->is_asked;
    node->refs -= site->is_asked;
    spread->sites[number] = succeed_keeper(sched, node, worker->host);
    for (site_t *other = spread->sites; other < spread->sites + spread->capacity; other++) {
        if (other->is_asked && other->source == number) {
            other->source = NO_SITE;
            other->is_orphan = true;
        }
    }
    form_lines_afresh(node);
    pair_sites(sched, node);
}

void spread_end(sched_t *sched, node_t *node)
{
    node->refs -= node->copies->spread->n_asked;
    sched->n_spreads--;
}

void spread_free(spread_t *spread)
{
    if (spread)
        free(spread->sites);
    free(spread);
}
