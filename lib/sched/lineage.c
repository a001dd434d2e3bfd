/* How objects were made, in a job whose peers can be lost.
 *
 * A task that has ended *rests*, as the recipe of those of its outputs that a worker holds. It
 * keeps the nodes of its inputs, and so their recipes, but not their data; only what was put, which
 * no task can make, stays with its owner. An absent object is made again when it is needed, by
 * waking its recipe. The oldest recipes are forgotten when all this takes too much memory. */
#include "sched/state.h"

#include "base/text.h"

static uint64_t recipe_bytes(const task_t *task)
{
    const bool has_shared_args = task->run.role == ROLE_SPLIT && task->run.index == 0;
    return task_size(&task->run) + (has_shared_args ? task->run.args_size : 0);
}

/* Of a node with no reference, whose value therefore does not change. */
static uint64_t shelved_bytes(const node_t *node)
{
    const wire_object_t *value = node->value;
    return sizeof *node + (value ? wire_object_extent(value) : 0) +
           (value && value->home != HOME_INLINE ? value->size : 0);
}

static bool can_be_lost(const node_t *node)
{
    return node->value ? node->value->home != HOME_INLINE : node_is_absent(node);
}

static void drop_value(sched_t *sched, node_t *node)
{
    copies_drop(sched, node);
    wire_object_give(&sched->records, node->value);
    node->value = NULL;
}

void lineage_shelve(sched_t *sched, node_t *node)
{
    if (node->value && node->origin == ORIGIN_PUT)
        copies_recall(sched, node, NO_INDEX);
    else if (node->value && node->value->home != HOME_INLINE)
        drop_value(sched, node);
    sched->lineage_bytes += shelved_bytes(node);
}

void lineage_hold(sched_t *sched, node_t *node)
{
    if (node->refs++ == 0)
        sched->lineage_bytes -= shelved_bytes(node);
}

void lineage_take_value(sched_t *sched, node_t *node)
{
    departures_call_off(sched, node);
    drop_value(sched, node);
    sched->has_taken_values = true;
}

static void move_to(list_t *list, task_t *task)
{
    list_remove(&task->ticket.link);
    list_push_back(list, &task->ticket.link);
}

void lineage_drop_recipe(sched_t *sched, node_t *node)
{
    task_t *recipe = node->recipe;
    node->recipe = NULL;
    if (recipe && --recipe->n_products == 0 && recipe->is_resting)
        move_to(&sched->forgotten, recipe);
}

static void set_recipe(sched_t *sched, node_t *node, task_t *task)
{
    lineage_drop_recipe(sched, node);
    node->recipe = task;
    task->n_products++;
}

static void put_to_rest(sched_t *sched, task_t *task)
{
    task->is_resting = true;
    for (uint32_t i = 0; i < task->run.n_inputs; i++)
        task->inputs[i].node->kept_by++;
    sched->lineage_bytes += recipe_bytes(task);
    move_to(task->run.role == ROLE_SPLIT ? &task->shuffle->done_splits : &sched->recipes, task);
    if (task->run.role == ROLE_COMBINE)
        task->shuffle->n_recipes++;
}

static uint64_t measure(const sched_t *sched, const task_t *task, const wire_object_t *value)
{
    const sched_config_t *config = &sched->config;
    return config->measure ? config->measure(config->owner, task->run.kind, value) : 0;
}

bool lineage_keep(sched_t *sched, task_t *task)
{
    for (uint32_t i = 0; i < task->run.n_outputs; i++) {
        node_t *output = task_outputs(task)[i];
        lineage_drop_recipe(sched, output);
        if (task->gang) {
            output->origin = ORIGIN_GANG;
        } else if (!task->cause && output->value && can_be_lost(output)) {
            set_recipe(sched, output, task);
            output->measure = measure(sched, task, output->value);
        }
    }
    if (task->n_products || (task->run.role == ROLE_SPLIT && !task->cause))
        put_to_rest(sched, task);
    return task->is_resting;
}

bool lineage_agrees(const sched_t *sched, const task_t *task, reader_t outputs)
{
    for (uint32_t i = 0; i < task->run.n_outputs; i++) {
        const uint64_t then = task_outputs(task)[i]->measure;
        const uint64_t now = measure(sched, task, read_object(&outputs));
        if (then && now && then != now)
            return false;
    }
    return true;
}

/* Some may have ended with nobody to want them. */
static bool find_outputs(sched_t *sched, task_t *task)
{
    for (uint32_t i = 0; i < task->run.n_outputs; i++) {
        node_t *output = idmap_get(&sched->nodes, task->run.id + i);
        if (!output && (output = node_allocate(sched, task->run.id + i)))
            sched->lineage_bytes += shelved_bytes(output);
        if (!(task_outputs(task)[i] = output))
            return false;
    }
    return true;
}

/* It will store every output anew, and a copy from its last run could not be told from that. */
static void reclaim_outputs(sched_t *sched, task_t *task)
{
    for (uint32_t i = 0; i < task->run.n_outputs; i++) {
        node_t *output = task_outputs(task)[i];
        lineage_hold(sched, output);
        if (output->value && can_be_lost(output))
            lineage_take_value(sched, output);
        if (node_is_absent(output))
            output->maker = task;
    }
}

bool lineage_wake(sched_t *sched, task_t *task)
{
    if (!find_outputs(sched, task) || !idmap_add(&sched->tasks, task->run.id, task)) {
        sched->out_of_memory = true;
        return false;
    }
    sched->lineage_bytes -= recipe_bytes(task);
    task->is_resting = task->awaited = task->runs_alone = task->has_pulled = false;
    task->is_rerun = true;
    sched->kinds[task->run.kind].tally.n_submitted++;
    task->misses = task->deaths = task->run.failures = 0;
    task->run.attempt = 0;
    for (uint32_t i = 0; i < task->run.n_inputs; i++) {
        lineage_hold(sched, task->inputs[i].node);
        task->inputs[i].node->kept_by--;
    }
    reclaim_outputs(sched, task);
    if (!task->shuffle) {
        move_to(&sched->to_admit, task);
        return true;
    }
    task->shuffle->splits_left += task->run.role == ROLE_SPLIT;
    task->shuffle->n_recipes -= task->run.role == ROLE_COMBINE;
    shuffles_park(sched, task);
    return true;
}

static void fail_for_good(sched_t *sched, node_t *node)
{
    static const char *const reasons[] = {
        [ORIGIN_FORGOTTEN] = "how it was made has been forgotten; raise GDRT_LINEAGE_MEMORY, or "
                             "save results along the way",
        [ORIGIN_PUT] = "it needs data that was put, and the process that held it is gone",
        [ORIGIN_LENT] = "it needs a published buffer that has been withdrawn; use gdrt_put, or "
                        "withdraw it later",
        [ORIGIN_GANG] = "it needs the output of a multi-rank task, which is never run again"};
    char text[FAULT_TEXT_MAX] = "";
    text_append(text, sizeof text, "a result was lost (%.500s), and cannot be rebuilt: %s",
                sched->last_loss ? sched->last_loss->text : "its worker has gone",
                reasons[node->origin]);
    cause_t *cause = cause_new(GDRT_ERR_LOST, text);
    sched->out_of_memory |= !cause;
    if (cause)
        node_fail(sched, node, cause);
    cause_release(cause);
}

void lineage_demand(sched_t *sched, node_t *node)
{
    task_t *recipe = node->recipe;
    if (recipe && recipe->is_resting && !idmap_get(&sched->tasks, recipe->run.id))
        lineage_wake(sched, recipe);
    else
        fail_for_good(sched, node);
}

static node_t *find_held(sched_t *sched, uint32_t client, uint64_t id)
{
    node_t *node = idmap_get(&sched->nodes, id);
    return node && node->client_holds && id_peer(id) == client ? node : NULL;
}

bool lineage_locate(sched_t *sched, uint32_t client, reader_t *body, fault_t *fault)
{
    node_t *node = find_held(sched, client, read_u64(body));
    if (!node)
        return reject_message(fault);
    if (node_is_absent(node))
        lineage_demand(sched, node);
    else
        node_tell_client(sched, node);
    return true;
}

/* It is not, while it is being rebuilt. */
static bool is_at_rest(sched_t *sched, const wire_saved_t *saved)
{
    for (uint32_t i = 0; i < saved->n_outputs; i++) {
        const node_t *output = idmap_get(&sched->nodes, saved->id + i);
        if (output->maker || output->is_promised || (output->recipe && !output->recipe->is_resting))
            return false;
    }
    return true;
}

bool lineage_saved(sched_t *sched, uint32_t client, reader_t *body, fault_t *fault)
{
    const wire_saved_t *saved = READ(body, wire_saved_t);
    const void *args = saved ? read_array(body, saved->args_size, 1) : NULL;
    if (!args || saved->args_size > WIRE_MAX_ARGS || !workers_count_suited(sched, saved->kind) ||
        !saved->n_outputs || saved->n_outputs > WIRE_MAX_FAN)
        return reject_message(fault);
    for (uint32_t i = 0; i < saved->n_outputs; i++)
        if (!find_held(sched, client, saved->id + i))
            return reject_message(fault);
    if (!sched->config.survives || !is_at_rest(sched, saved))
        return true;
    const wire_run_t run = {.id = saved->id,
                            .kind = saved->kind,
                            .index = NO_INDEX,
                            .n_outputs = saved->n_outputs,
                            .args_size = (uint32_t)saved->args_size};
    task_t *task = task_allocate(sched, &run, args);
    if (!task)
        return FAIL_NO_HEAP(fault);
    put_to_rest(sched, task);
    for (uint32_t i = 0; i < saved->n_outputs; i++) {
        node_t *output = idmap_get(&sched->nodes, saved->id + i);
        if (can_be_lost(output))
            set_recipe(sched, output, task);
    }
    if (!task->n_products)
        move_to(&sched->forgotten, task);
    return true;
}

static void free_recipe(sched_t *sched, task_t *task)
{
    sched->lineage_bytes -= recipe_bytes(task);
    for (uint32_t i = 0; i < task->run.n_inputs; i++) {
        node_t *input = task->inputs[i].node;
        if (--input->kept_by == 0 && !input->refs) {
            sched->lineage_bytes -= shelved_bytes(input);
            node_end(sched, input);
        }
    }
    if (task->run.role == ROLE_COMBINE) {
        task->shuffle->n_recipes--;
        shuffles_review(sched, task->shuffle);
    }
    task_free(sched, task);
}

static void forget_oldest(sched_t *sched)
{
    const task_t *task = task_of(sched->recipes.next);
    for (uint32_t i = 0; i < task->run.n_outputs; i++) {
        node_t *output = idmap_get(&sched->nodes, task->run.id + i);
        if (output && output->recipe == task)
            lineage_drop_recipe(sched, output);
    }
}

void lineage_trim(sched_t *sched)
{
    for (;;) {
        for (list_t *link; (link = list_pop_front(&sched->forgotten));)
            free_recipe(sched, task_of(link));
        if (sched->lineage_bytes <= sched->config.lineage_limit || list_is_empty(&sched->recipes))
            return;
        forget_oldest(sched);
    }
}

void lineage_free(sched_t *sched)
{
    for (list_t *link;
         (link = list_pop_front(&sched->recipes)) || (link = list_pop_front(&sched->forgotten));)
        task_free(sched, task_of(link));
}
