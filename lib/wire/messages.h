/* The control messages. Each type names its body: a struct below, then what follows it. */
#ifndef GDRT_WIRE_MESSAGES_H
#define GDRT_WIRE_MESSAGES_H

#include "base/fault.h"
#include "base/records.h"
#include "wire/codec.h"

enum {
    WIRE_VERSION = 1,
    SCHEDULER_PEER = 0,
    WIRE_MAX_PEERS = 1 << 20,
    WIRE_MAX_ARGS = 16 << 20,
    WIRE_MAX_FAN = 1 << 20, /* inputs or outputs of a task or shuffle */
    WIRE_MAX_MAP = 256,     /* tasks in one message */
    WIRE_MAX_INLINE = 1024, /* host objects up to this size travel inside messages */
    WIRE_MAX_RETRIES = UINT16_MAX,
    WIRE_MAX_DEPTH = 1 << 30,  /* deeper tasks count as this deep */
    WIRE_MIN_SHARED = 1 << 20, /* a smaller object is shared within a node only on request */
};

#define ANY_WORKER UINT32_MAX
#define NO_INDEX UINT32_MAX

/* The router relies on these groups. */
typedef enum message_type {
    /* To the scheduler, from a client. */
    MSG_SUBMIT = 1, /* wire_submit_t, input ids, args */
    MSG_MAP,        /* wire_map_t, input ids, and the args of all or of each */
    MSG_SHUFFLE,    /* wire_shuffle_t, input ids, args */
    MSG_GANG,       /* wire_gang_t, input ids, args */
    MSG_PUT,        /* an object */
    MSG_PROMISE,    /* the id of an object that is to be put */
    MSG_RENEGE,     /* a failure, with the id of one that will not be */
    MSG_BROADCAST,  /* the id of an object that was put */
    MSG_RELEASE,    /* object ids */
    MSG_WITHDRAW,   /* the same for a lent buffer, which may not be kept for rebuilding */
    MSG_LOCATE,     /* the id of a result that was not where it was said to be; it is told again */
    MSG_SAVED,      /* wire_saved_t, args */
    MSG_CANCEL,     /* text to fail with, and the ids of objects whose makers are to fail */
    MSG_WAITING,    /* a running task's id, then those of the objects that it waits for */
    MSG_RESUMED,    /* that task's id */
    MSG_PING,
    MSG_ARRIVE, /* a meeting_t */
    /* To the scheduler, from a worker. */
    MSG_DONE,     /* wire_done_t, an object for each output */
    MSG_FAILED,   /* a failure, with the task's id */
    MSG_RETURNED, /* the id of a task that will not be started */
    MSG_RECALLED, /* all that a MSG_RECALL will bring back has been returned */
    MSG_PRESENCE, /* a presence_t */
    MSG_READY,    /* the id of a gang's member, whose thread now waits for MSG_GO or MSG_ABANDON */
    MSG_QUARANTINE, /* text: how its GPU has failed for good */
    /* To the scheduler, from any peer. */
    MSG_KEPT,    /* wire_kept_t */
    MSG_ADOPTED, /* the id and serial of a MSG_ADOPT, and on success the object as it is now */
    MSG_LEAVE,   /* it wants no more tasks, and its data handed over; answered by MSG_DISMISS */
    /* To a client. */
    MSG_RESULT, /* an object */
    MSG_ERROR,  /* a failure, with the object's id */
    MSG_PAUSE,  /* wire_pause_t */
    MSG_BURIED, /* wire_buried_t */
    MSG_PONG,   /* the scheduler has seen all that came before the ping */
    MSG_MET,    /* a peer that has come to stop and not to end the phase, or NO_INDEX */
    /* To a worker. */
    MSG_RUN,      /* wire_run_t, args, and each input as a wire_input_t and what follows that */
    MSG_RECALL,   /* task ids: return those that have not started */
    MSG_ABANDON,  /* a task id: return it, or tell it that it is cancelled */
    MSG_GO,       /* a member's id, then the peer of each member, as uint64_t */
    MSG_OPEN,     /* wire_open_t, each receiver's peer id, and unless all are, the wanted as bits */
    MSG_CLOSE,    /* a shuffle attempt */
    MSG_ANNOUNCE, /* wire_announce_t, then a partition and an object for each piece */
    /* To any peer that holds objects. */
    MSG_FREE,      /* an object id */
    MSG_KEEP,      /* a serial, and an object, to fetch from its owner and to hold for others */
    MSG_ADOPT,     /* likewise, to become its owner */
    MSG_ATTACH,    /* wire_segment_t, and an object that a neighbour keeps */
    MSG_FETCH,     /* wire_fetch_t; the answer is bulk data or one of the next two */
    MSG_IN_CHUNKS, /* the fetch's ticket: the owner must gather it, so ask again in chunks */
    MSG_REFUSED,   /* a failure, with the fetch's ticket */
    /* Between peers of a job with a checkpoint folder; see client/resume/state.h. */
    MSG_SAVE,    /* wire_save_t, to an object's owner */
    MSG_WRITTEN, /* wire_written_t, text */
    MSG_SEEK,    /* wire_seek_t and keys, to rank 0 */
    MSG_FOUND,   /* wire_seek_t, and a saved_t for each key */
    MSG_FLUSH,   /* a round: save and sync what has finished */
    MSG_FLUSHED, /* that round */
    /* Between rank 0 and the others, in a job that is observed; see runtime/observing.h. */
    MSG_REPORT, /* report_heading_t, and events */
    MSG_CLOCK,  /* the time at which it has left its peer; in answer, that and rank 0's time */
    /* The life of the job. */
    MSG_HEARTBEAT,
    MSG_SPILLED, /* a worker's host budget, which its data has outgrown for the first time */
    MSG_DRAIN,   /* a drain_stage_t, the time that is left, and text: the cause */
    MSG_STOP,    /* finish what is running and in transit */
    MSG_STOPPED, /* done so */
    MSG_EXIT,    /* everyone has */
    MSG_LOST,    /* text: why the job cannot go on */
    MSG_DISMISS, /* nothing depends any longer on a peer that has asked to leave */
    /* Between rank 0 and the others, in a job that survives. */
    MSG_MEMBER,   /* a peer id, its member_t as it is now, and a newcomer's address */
    MSG_NOTICE,   /* before MSG_LEAVE: whether an heir will follow, and text that says why */
    MSG_SUSPECT,  /* a peer id, and text: how the link to it has failed */
    MSG_PROBE,    /* the peer that suspects this one */
    MSG_ALIVE,    /* the same, in answer */
    MSG_EXPELLED, /* text: why the job goes on without this peer */
    MSG_PARTED,   /* it has heard MSG_EXIT */
} message_type_t;

/* Each peer makes ids of its own, so naming a task or object takes no round trip. */
enum { ID_PEER_SHIFT = 44, ID_PIECE_SHIFT = 43 };

static inline uint64_t id_first(uint32_t peer)
{
    return (uint64_t)peer << ID_PEER_SHIFT | 1;
}

static inline uint64_t id_first_piece(uint32_t peer)
{
    return id_first(peer) | UINT64_C(1) << ID_PIECE_SHIFT;
}

static inline uint32_t id_peer(uint64_t id)
{
    return (uint32_t)(id >> ID_PEER_SHIFT);
}

typedef enum object_home {
    HOME_INLINE,
    HOME_HOST,
    HOME_SHARED, /* host memory that the owner's node can map */
    HOME_DEVICE,
} object_home_t;

/* An object's description. Its metadata follows, and then its bytes if they are inline, so a copy
 * of wire_object_extent() bytes is complete. */
typedef struct wire_object {
    uint64_t id;
    uint64_t size;
    uint64_t meta_size;
    uint32_t owner; /* the peer to fetch it from */
    uint16_t home;
    uint16_t is_scattered; /* its owner must gather it, so it is fetched in chunks */
} wire_object_t;

static inline const void *wire_object_meta(const wire_object_t *object)
{
    return object + 1;
}

static inline const void *wire_object_bytes(const wire_object_t *object)
{
    return (const char *)(object + 1) + round_up(object->meta_size, WIRE_ALIGNMENT);
}

static inline size_t wire_object_extent(const wire_object_t *object)
{
    const size_t bytes = object->home == HOME_INLINE ? object->size : 0;
    return sizeof *object + round_up(object->meta_size, WIRE_ALIGNMENT) +
           round_up(bytes, WIRE_ALIGNMENT);
}

/* For free(); NULL when out of memory. */
wire_object_t *wire_object_copy(const wire_object_t *object);
/* Likewise, for wire_object_give, which accepts NULL. */
wire_object_t *wire_object_record(records_t *records, const wire_object_t *object);
void wire_object_give(records_t *records, wire_object_t *object);
/* NULL, with the reader failed, unless it is whole and makes sense. */
const wire_object_t *read_object(reader_t *reader);

/* Names shared memory within a node. */
typedef struct wire_segment {
    int64_t id;
    uint64_t stamp; /* random, and written in it too; 0 for no segment */
} wire_segment_t;

typedef struct wire_kept {
    uint64_t id, serial;
    uint64_t succeeded;
    wire_segment_t segment;
} wire_kept_t;

/* What becomes of a task that is pinned to a worker in quarantine. */
typedef enum pinning {
    PIN_WORKER,     /* it fails */
    PIN_NODE,       /* it moves within the node */
    PIN_LOOSE,      /* it moves anywhere */
    PIN_DEVICELESS, /* it runs there, since it makes no use of the GPU */
} pinning_t;

/* A task has the id of its first output, and its other outputs have the next ones. */
typedef struct wire_submit {
    uint64_t id;
    uint64_t parent; /* the task that submits it, or 0 */
    uint32_t kind, worker;
    uint32_t n_inputs, n_outputs;
    uint32_t args_size, index;
    int32_t priority;
    uint16_t retries, pin;
} wire_submit_t;

/* Tasks that are all like `first`, with consecutive ids and indices. */
typedef struct wire_map {
    wire_submit_t first;
    uint32_t count;
    uint32_t has_items; /* each has args of its own, and they follow each other unpadded */
} wire_map_t;

/* A multi-rank task: a gang of members that are all like `first`, with consecutive ids. */
typedef struct wire_gang {
    wire_submit_t first;
    uint64_t size;
} wire_gang_t;

/* From now on, the outputs of a task that has ended can be had from one like this, with no inputs.
 * Its client still holds them all. */
typedef struct wire_saved {
    uint64_t id;
    uint32_t kind, n_outputs;
    uint64_t args_size;
} wire_saved_t;

/* What a worker's threads are at hand for, from most to least. */
typedef enum presence {
    PRESENCE_FULL,
    PRESENCE_NO_MPI, /* the thread that may call MPI is busy, so not for gangs */
    PRESENCE_AWAY,
} presence_t;

/* Peers meet once they have all arrived and no task is left. */
typedef enum meeting { MEETING_NONE, MEETING_PHASE_END, MEETING_STOP } meeting_t;

/* Takes one id for each partition's result, and then one for each split task. */
typedef struct wire_shuffle {
    uint64_t id, parent;
    uint64_t shared; /* the id of every split's second input, or 0 */
    uint32_t split_kind, combine_kind;
    uint32_t n_inputs, n_partitions;
    uint32_t args_size;
    int32_t priority;
} wire_shuffle_t;

typedef struct wire_pause {
    uint64_t parent; /* whose submissions are to stop, or may go on */
    uint64_t paused;
} wire_pause_t;

/* The object needs a task that cannot go on until the waiter, which is on top of it, has returned.
 */
typedef struct wire_buried {
    uint64_t waiter, object;
} wire_buried_t;

typedef enum task_role { ROLE_PLAIN, ROLE_MEMBER, ROLE_SPLIT, ROLE_COMBINE } task_role_t;

/* A split's outputs and a combine's inputs are the shuffle's pieces, and are not counted here. */
typedef struct wire_run {
    uint64_t id;
    uint64_t attempt; /* of the shuffle; 0 for a plain task */
    uint32_t kind, index;
    uint32_t n_inputs, n_outputs;
    uint32_t args_size;
    int32_t priority;
    uint32_t depth; /* 0 for the driver's tasks, 1 for theirs, and so on */
    uint16_t failures;
    uint8_t role;
    uint8_t awaited; /* a waiting task needs it */
} wire_run_t;

/* The order in which tasks start, highest first. Awaited ones lead, and the deepest among them. */
static inline int64_t rank_of(bool awaited, uint32_t depth, int32_t priority)
{
    return (awaited ? ((int64_t)depth + 1) << 32 : 0) + priority;
}

static inline int64_t wire_run_rank(const wire_run_t *run)
{
    return rank_of(run->awaited, run->depth, run->priority);
}

/* The lowest rank that may run on top of a waiting task. */
static inline int64_t wire_run_floor(const wire_run_t *waiting)
{
    return rank_of(true, waiting->depth + 1, INT32_MIN);
}

typedef enum wire_input {
    INPUT_DESCRIBED, /* an object follows */
    INPUT_CHAINED,   /* an id follows, of an earlier task on this worker, with one output */
    INPUT_PROMISED,  /* an id follows, and MSG_KEEP or MSG_ATTACH will say where it is */
} wire_input_t;

typedef struct wire_done {
    uint64_t id;
    uint64_t nanoseconds;
} wire_done_t;

/* Attempts are numbered in the order in which they open. Partition p goes to receiver
 * p % n_receivers. */
typedef struct wire_open {
    uint64_t attempt;
    uint32_t n_sources, n_partitions;
    uint64_t n_receivers;
} wire_open_t;

static inline size_t wire_wanted_words(const wire_open_t *open)
{
    return ((size_t)open->n_partitions + 63) / 64;
}

/* A source's last is sent to every receiver, even with no pieces, since the end is known by
 * counting those. The others bring the first parts of pieces, while the split still runs. */
typedef struct wire_announce {
    uint64_t attempt;
    uint32_t source, is_last;
} wire_announce_t;

typedef struct wire_fetch {
    uint64_t ticket;
    uint64_t id, whole_size; /* one that was rebuilt may have another size */
    uint64_t offset, size;
    uint64_t staged; /* it is a chunk, and device data must leave from host memory */
} wire_fetch_t;

typedef struct wire_failure {
    uint64_t id;
    gdrt_status_t status;
    const char *text;
} wire_failure_t;

void write_failure(writer_t *batch, message_type_t type, const wire_failure_t *failure);
bool read_failure(reader_t *reader, wire_failure_t *failure);

/* For a handler whose message is cut short or makes no sense. Always false. */
static inline bool reject_message(fault_t *fault)
{
    return FAIL(fault, GDRT_ERR_SYSTEM, "the message is malformed");
}

#endif
