#include "ledger_rig.h"

#include "base/log.h"
#include "base/text.h"
#include "checkpoint/ledger_format.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>
#include <unistd.h>

char folder[256];
char notes[8192];
fault_t fault;

static bool take_note(log_level_t level, const char *text)
{
    (void)level;
    text_append(notes, sizeof notes, "%s\n", text);
    return true;
}

int rig_set_up(void **state)
{
    (void)state;
    /* Thousands of syncs take no time in memory. */
    snprintf(folder, sizeof folder, "%s/gdrt-ledger-XXXXXX",
             access("/dev/shm", W_OK) == 0 ? "/dev/shm" : "/tmp");
    static const char *const variables[] = {"SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT",
                                            "SLURM_CLUSTER_NAME", "PBS_JOBID"};
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        unsetenv(variables[i]);
    log_set_listener(take_note);
    notes[0] = '\0';
    return mkdtemp(folder) ? 0 : -1;
}

static int remove_within(const char *path, const struct stat *about, int kind, struct FTW *where)
{
    (void)about, (void)kind;
    return where->level ? remove(path) : 0;
}

void empty_folder(void)
{
    assert_int_equal(nftw(folder, remove_within, 8, FTW_DEPTH | FTW_PHYS), 0);
}

int rig_tear_down(void **state)
{
    (void)state;
    empty_folder();
    return rmdir(folder);
}

path_t path_of(const char *name)
{
    path_t path;
    snprintf(path.text, sizeof path.text, "%s/%.255s", folder, name);
    return path;
}

path_t log_path(const ledger_place_t *place)
{
    return path_of(ledger_log_name(place->run, place->log).text);
}

void write_file(const char *path, const void *bytes, size_t size)
{
    const int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    assert_int_equal(write(fd, bytes, size), size);
    close(fd);
}

void flip_bit(const char *path, uint64_t at)
{
    const int fd = open(path, O_RDWR);
    uint8_t byte = 0;
    assert_int_equal(pread(fd, &byte, 1, (off_t)at), 1);
    byte ^= 1 << at % 8;
    assert_int_equal(pwrite(fd, &byte, 1, (off_t)at), 1);
    close(fd);
}

static void read_image(const char *from, const char *name, file_image_t *file)
{
    path_t path;
    snprintf(path.text, sizeof path.text, "%s/%s", from, name);
    snprintf(file->name, sizeof file->name, "%s", name);
    const int fd = open(path.text, O_RDONLY);
    file->size = (size_t)lseek(fd, 0, SEEK_END);
    file->bytes = malloc(file->size + 1);
    assert_int_equal(pread(fd, file->bytes, file->size, 0), file->size);
    close(fd);
}

folder_image_t take_image(const char *from)
{
    folder_image_t image = {0};
    struct dirent **entries;
    const int count = scandir(from, &entries, NULL, alphasort);
    assert_in_range(count, 2, MOST_FILES);
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            read_image(from, entries[i]->d_name, &image.files[image.n_files++]);
        free(entries[i]);
    }
    free(entries);
    return image;
}

void restore_image(const folder_image_t *image)
{
    for (const file_image_t *file = image->files; file < image->files + image->n_files; file++)
        write_file(path_of(file->name).text, file->bytes, file->size);
}

void assert_folder_is(const folder_image_t *image)
{
    folder_image_t now = take_image(folder);
    assert_int_equal(now.n_files, image->n_files);
    for (size_t i = 0; i < now.n_files; i++) {
        assert_string_equal(now.files[i].name, image->files[i].name);
        assert_int_equal(now.files[i].size, image->files[i].size);
        assert_memory_equal(now.files[i].bytes, image->files[i].bytes, now.files[i].size);
    }
    free_image(&now);
}

void free_image(folder_image_t *image)
{
    for (size_t i = 0; i < image->n_files; i++)
        free(image->files[i].bytes);
}

ledger_key_t key_of(uint64_t n)
{
    return (ledger_key_t){n / 2, n % 2};
}

uint8_t *pattern(uint64_t n, size_t size)
{
    uint8_t *bytes = malloc(size + 1);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(n + i * 7 + (i >> 8) * n);
    return bytes;
}

ledger_t *open_ledger(void)
{
    notes[0] = '\0';
    ledger_t *ledger = ledger_open(folder, &fault);
    if (!ledger)
        fail_msg("%s", fault.text);
    return ledger;
}

ledger_writer_t *writer_for(const ledger_t *ledger)
{
    ledger_writer_t *writer = ledger_writer_new(ledger_folder(ledger), ledger_run(ledger), &fault);
    assert_non_null(writer);
    return writer;
}

static size_t meta_size_of(uint64_t n)
{
    return n % 5 * 3;
}

ledger_place_t save(ledger_writer_t *writer, ledger_type_t type, uint64_t n, size_t size)
{
    uint8_t *meta = pattern(n + 1, meta_size_of(n)), *payload = pattern(n, size);
    const ledger_record_t record = {type, key_of(n), meta, meta_size_of(n), size};
    ledger_place_t place;
    fault_t own;
    if (!ledger_append(writer, &record, payload, &place, &own))
        fail_msg("%s", own.text);
    free(meta);
    free(payload);
    return place;
}

static void assert_pattern(const void *bytes, uint64_t n, size_t size)
{
    uint8_t *expected = pattern(n, size);
    assert_true(memcmp(bytes, expected, size) == 0);
    free(expected);
}

bool has(const ledger_t *ledger, ledger_type_t type, uint64_t n, size_t size)
{
    const ledger_entry_t *entry = ledger_find(ledger, type, key_of(n));
    if (!entry)
        return false;
    assert_int_equal(entry->record.size, size);
    assert_int_equal(entry->record.meta_size, meta_size_of(n));
    assert_pattern(entry->record.meta, n + 1, meta_size_of(n));
    assert_int_equal(entry->payload != NULL, size <= LEDGER_SMALL_PAYLOAD);
    if (entry->payload)
        assert_pattern(entry->payload, n, size);
    uint8_t *payload = malloc(size + 1);
    const bool is_intact = ledger_load(folder, &entry->place, payload, &fault);
    assert_int_equal(ledger_verify(folder, &entry->place, &fault), is_intact);
    if (is_intact)
        assert_pattern(payload, n, size);
    else
        assert_int_equal(fault.status, GDRT_ERR_LOST);
    free(payload);
    return is_intact;
}

ledger_place_t save_state(ledger_t *ledger, uint64_t name, uint8_t value, size_t size)
{
    uint8_t *bytes = pattern(value, size);
    ledger_place_t place;
    assert_true(ledger_save_state(ledger, key_of(name), bytes, size, &fault));
    assert_true(ledger_find_state(ledger, key_of(name), &place));
    free(bytes);
    return place;
}

uint8_t state_of(ledger_t *ledger, uint64_t name)
{
    ledger_place_t place;
    if (!ledger_find_state(ledger, key_of(name), &place))
        return 0;
    uint8_t *bytes = malloc(place.size);
    assert_true(ledger_load(folder, &place, bytes, &fault));
    const uint8_t value = bytes[0];
    assert_pattern(bytes, value, place.size);
    free(bytes);
    return value;
}
