/* What the tests of the checkpoint folder share. Each test gets an empty `folder`. */
#ifndef GDRT_TESTS_UNIT_LEDGER_RIG_H
#define GDRT_TESTS_UNIT_LEDGER_RIG_H

#include "checkpoint/ledger.h"
#include "unit.h"

#include <limits.h>

#define FOLDER_TEST(name) cmocka_unit_test_setup_teardown(name, rig_set_up, rig_tear_down)

enum { MOST_FILES = 32 };

typedef struct path {
    char text[PATH_MAX];
} path_t;

typedef struct file_image {
    char name[NAME_MAX + 1];
    uint8_t *bytes;
    size_t size;
} file_image_t;

typedef struct folder_image {
    file_image_t files[MOST_FILES]; /* by name */
    size_t n_files;
} folder_image_t;

extern char folder[256];
extern char notes[8192]; /* what has been logged since open_ledger was last called */
extern fault_t fault;

int rig_set_up(void **state);
int rig_tear_down(void **state);

path_t path_of(const char *name);
path_t log_path(const ledger_place_t *place);
void write_file(const char *path, const void *bytes, size_t size);
void flip_bit(const char *path, uint64_t at);
void empty_folder(void);
folder_image_t take_image(const char *from);
void restore_image(const folder_image_t *image); /* into `folder`, beside what is there */
void assert_folder_is(const folder_image_t *image);
void free_image(folder_image_t *image);

/* Record `n` has a key, metadata and a payload that follow from that number. */
ledger_key_t key_of(uint64_t n);
uint8_t *pattern(uint64_t n, size_t size);
ledger_t *open_ledger(void);
ledger_writer_t *writer_for(const ledger_t *ledger);
ledger_place_t save(ledger_writer_t *writer, ledger_type_t type, uint64_t n, size_t size);
/* Whether it can be had. Fails the test if anything but what was saved comes back. */
bool has(const ledger_t *ledger, ledger_type_t type, uint64_t n, size_t size);

/* A value is `size` bytes, which start with its number. 0 stands for none. */
ledger_place_t save_state(ledger_t *ledger, uint64_t name, uint8_t value, size_t size);
uint8_t state_of(ledger_t *ledger, uint64_t name);

#endif
