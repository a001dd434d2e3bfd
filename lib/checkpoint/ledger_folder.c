#include "checkpoint/ledger_folder.h"

#include "base/log.h"
#include "base/memory.h"
#include "checkpoint/ledger_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

static int make_with_parents(const char *folder)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/", folder) >= (int)sizeof path)
        return ENAMETOOLONG;
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        struct stat about;
        *slash = '\0';
        if (stat(path, &about) != 0 && mkdir(path, 0777) != 0 && errno != EEXIST)
            return errno;
        *slash = '/';
    }
    return 0;
}

bool ledger_make_folder(const char *folder, char *absolute, fault_t *fault)
{
    int error = make_with_parents(folder);
    if (!error && !realpath(folder, absolute))
        error = errno;
    return !error || ledger_explain(fault, "make the checkpoint folder", folder, "", error);
}

/* Leaves `label` zero if it is damaged, or the file is not there. */
static bool read_label(const char *folder, const char *name, ledger_label_t *label, bool *exists,
                       fault_t *fault)
{
    *label = (ledger_label_t){0};
    ledger_file_t file;
    *exists = ledger_file_open(&file, folder, name, O_RDONLY, fault);
    if (!*exists)
        return file.error == ENOENT;
    uint8_t bytes[LEDGER_LABEL_SIZE];
    size_t size;
    const bool ok = ledger_file_read(&file, 0, bytes, sizeof bytes, &size, fault);
    ledger_file_close(&file);
    if (!ok)
        return false;
    const uint64_t version = ledger_decode_version(bytes, size);
    if (version > LEDGER_VERSION)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "%.700s/%s is in checkpoint format %" PRIu64 ", which is newer than the format "
                    "%d that this libgdrt knows; use the libgdrt that wrote it, or set "
                    "GDRT_CHECKPOINT_DIR to another folder",
                    folder, name, version, LEDGER_VERSION);
    ledger_decode_label(bytes, size, label);
    return true;
}

static bool read_folder_id(const char *folder, uint64_t *folder_id, fault_t *fault)
{
    ledger_label_t label;
    bool exists;
    const bool ok = read_label(folder, LEDGER_ID_FILE, &label, &exists, fault);
    *folder_id = label.folder_id;
    return ok;
}

typedef struct listing {
    const char *folder;
    ledger_contents_t *contents;
} listing_t;

static bool add_log(void *context, const char *name, fault_t *fault)
{
    const listing_t *listing = context;
    ledger_contents_t *contents = listing->contents;
    ledger_log_t log;
    bool exists;
    if (!ledger_parse_log_name(name, &log.run, &log.id))
        return true;
    if (!read_label(listing->folder, name, &log.label, &exists, fault))
        return false;
    if (!ARRAY_RESERVE(contents->logs, contents->capacity, contents->n_logs + 1))
        return FAIL_NO_HEAP(fault);
    if (exists)
        contents->logs[contents->n_logs++] = log;
    return true;
}

static int compare_logs(const void *left, const void *right)
{
    const ledger_log_t *a = left, *b = right;
    if (a->run != b->run)
        return a->run < b->run ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

bool ledger_read_contents(const char *folder, ledger_contents_t *contents, fault_t *fault)
{
    *contents = (ledger_contents_t){0};
    if (!ledger_list_folder(folder, add_log, &(listing_t){folder, contents}, fault))
        return false;
    if (contents->n_logs)
        qsort(contents->logs, contents->n_logs, sizeof *contents->logs, compare_logs);
    return read_folder_id(folder, &contents->folder_id, fault);
}

/* 0 if there is none. */
static uint64_t agreed_id(const ledger_contents_t *contents)
{
    uint64_t agreed = 0;
    for (size_t i = 0; i < contents->n_logs; i++) {
        const uint64_t id = contents->logs[i].label.folder_id;
        if (id && agreed && id != agreed)
            return 0;
        agreed = id ? id : agreed;
    }
    return agreed;
}

static bool write_folder_id(const char *folder, uint64_t folder_id, fault_t *fault)
{
    uint8_t label[LEDGER_LABEL_SIZE];
    ledger_encode_label(label, (ledger_label_t){.folder_id = folder_id}, LEDGER_VERSION);
    ledger_file_t file;
    const bool ok = ledger_file_open(&file, folder, LEDGER_ID_FILE, O_WRONLY | O_CREAT, fault) &&
                    ledger_file_write(&file, 0, label, sizeof label, fault) &&
                    ledger_file_sync(&file, fault);
    ledger_file_close(&file);
    return ok;
}

bool ledger_settle_folder_id(const char *folder, ledger_contents_t *contents, fault_t *fault)
{
    if (contents->folder_id)
        return true;
    const uint64_t agreed = agreed_id(contents);
    if (contents->n_logs)
        log_line(LOG_LEVEL_WARN, "%s/" LEDGER_ID_FILE " was missing or damaged, %s", folder,
                 agreed ? "and has been made again from the logs beside it"
                        : "and the logs beside it do not agree on it, so none of them is used");
    contents->folder_id = agreed ? agreed : ledger_random_id();
    return write_folder_id(folder, contents->folder_id, fault);
}

bool ledger_check_folder_id(const char *folder, uint64_t folder_id, fault_t *fault)
{
    uint64_t found;
    if (!read_folder_id(folder, &found, fault))
        return false;
    return found == folder_id ||
           FAIL(fault, GDRT_ERR_SYSTEM,
                "%.700s is not the checkpoint folder that the job opened: it has been emptied, or "
                "this node sees another; set GDRT_CHECKPOINT_DIR to a folder that all nodes share",
                folder);
}
