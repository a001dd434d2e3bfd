/* What must hold of the scheduler's records of lineage, lost workers and shuffle attempts. */
#include "model.h"
#include "sched/copies.h"

static void expose(sim_t *sim, const peer_t *dead, const list_t *tasks)
{
    LIST_EACH (link, tasks) {
        sim_task_t *task = sim_find(sim, task_of(link)->run.id);
        if (!dead->killer || dead->killer == task || task_of(link)->suspended)
            task->n_exposures++;
        else
            task->has_met_killer = true;
    }
}

void audit_exposures(sim_t *sim, const peer_t *dead)
{
    const worker_state_t *worker = workers_find(sim->sched, dead->id);
    if (!worker)
        return;
    expose(sim, dead, &worker->sent);
    expose(sim, dead, &worker->suspended);
}

typedef struct census {
    const sched_t *sched;
    uint64_t bytes;
    uint64_t keeps, products; /* those that the records count, less those that there are */
} census_t;

static void audit_node(void *value, void *arg)
{
    const node_t *node = value;
    census_t *census = arg;
    const sched_t *sched = census->sched;
    const bool is_stored = node->value && node->value->home != HOME_INLINE;
    CHECK(!is_stored || !sched->peers[node->value->owner].is_lost);
    CHECK(!node->client_holds || !sched->peers[id_peer(node->id)].is_lost);
    CHECK(!node->copies || is_stored);
    for (size_t i = 0; node->copies && i < sched->n_workers; i++)
        CHECK(!sched->workers[i]->is_gone || !copies_held_by(node, sched->workers[i]));
    census->keeps += node->kept_by;
    census->products -= node->recipe != NULL;
    if (node->refs)
        return;
    /* Only what was put stays in memory for the sake of lineage. */
    CHECK(!node->copies && (!is_stored || node->origin == ORIGIN_PUT));
    census->bytes += sizeof *node + (node->value ? wire_object_extent(node->value) : 0) +
                     (is_stored ? node->value->size : 0);
}

static void audit_pending(void *value, void *arg)
{
    const task_t *task = value;
    census_t *census = arg;
    CHECK(!task->is_resting);
    census->products += task->n_products;
}

static size_t audit_recipes(census_t *census, const list_t *recipes)
{
    size_t count = 0;
    LIST_EACH (link, recipes) {
        const task_t *task = task_of(link);
        const bool is_split = task->run.role == ROLE_SPLIT;
        CHECK(task->is_resting && !task->cause && !task->account && task->worker == ANY_WORKER);
        CHECK(is_split == !task->n_products &&
              !idmap_get((idmap_t *)&census->sched->tasks, task->run.id));
        census->bytes +=
            task_size(&task->run) + (is_split && !task->run.index ? task->run.args_size : 0);
        census->keeps -= task->run.n_inputs;
        census->products += task->n_products;
        count++;
    }
    return count;
}

static void audit_shuffle(census_t *census, const shuffle_t *shuffle)
{
    const sched_t *sched = census->sched;
    uint32_t n_splits = 0, n_combines = 0, n_later = 0, n_sent = 0;
    for (uint64_t id = shuffle->first_split - shuffle->open.n_partitions;
         id < shuffle->first_split + shuffle->open.n_sources; id++) {
        const task_t *task = idmap_get((idmap_t *)&sched->tasks, id);
        if (!task || task->shuffle != shuffle)
            continue;
        (*(task->run.role == ROLE_SPLIT ? &n_splits
           : task->run.attempt          ? &n_combines
                                        : &n_later))++;
        n_sent += task->worker != ANY_WORKER;
        CHECK(task->worker == ANY_WORKER || task->run.attempt == shuffle->open.attempt);
        CHECK(shuffle->phase == SHUFFLE_OPEN || !task->ticket.queue);
    }
    CHECK(n_splits == shuffle->splits_left && n_combines == shuffle->combines_left);
    CHECK(n_later == shuffle->n_later && n_sent == shuffle->n_sent);
    CHECK(n_splits || n_combines || n_later || shuffle->n_recipes);
    const size_t n_done = audit_recipes(census, &shuffle->done_splits);
    CHECK(!sched->config.survives || shuffle->cause ||
          n_done + n_splits == shuffle->open.n_sources);
}

static void audit_worker(const sched_t *sched, const worker_state_t *worker)
{
    size_t n_alone = 0;
    LIST_EACH (link, &worker->sent)
        n_alone += task_of(link)->runs_alone;
    CHECK(n_alone == worker->n_alone);
    CHECK(worker->is_gone == sched->peers[worker->peer].is_lost);
    CHECK(!worker->is_gone || (!worker->n_sent && worker->floor == NO_FLOOR &&
                               !worker->nearby.count && !worker->followers.count));
}

void audit_loss(const sched_t *sched)
{
    census_t census = {.sched = sched};
    idmap_each(&sched->nodes, audit_node, &census);
    idmap_each(&sched->tasks, audit_pending, &census);
    audit_recipes(&census, &sched->recipes);
    LIST_EACH (link, &sched->shuffles)
        audit_shuffle(&census, CONTAINER_OF(link, shuffle_t, link));
    LIST_EACH (link, &sched->closed_shuffles)
        audit_shuffle(&census, CONTAINER_OF(link, shuffle_t, link));
    for (size_t i = 0; i < sched->n_workers; i++)
        audit_worker(sched, sched->workers[i]);
    CHECK(!census.keeps && !census.products && census.bytes == sched->lineage_bytes);
    CHECK(sched->lineage_bytes <= sched->config.lineage_limit || list_is_empty(&sched->recipes));
    CHECK(list_is_empty(&sched->to_admit) && list_is_empty(&sched->forgotten));
}
