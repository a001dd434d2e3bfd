#include "device_printf.h"

#include "addresses.h"
#include "support.h"

#include <stdio.h>
#include <string.h>

enum { MAX_TEXT = 4096, MAX_CONVERSION = 32 };

typedef struct reader {
    thread_t *thread;
    uint64_t next_argument;
    int n_arguments, line;
} reader_t;

static void read_text(const reader_t *reader, uint64_t address, char text[MAX_TEXT])
{
    size_t length = 0;
    for (; length < MAX_TEXT - 1; length++) {
        const char *at = generic_at(reader->thread, address + length, 1, ACCESS_READ, reader->line);
        if (!*at)
            break;
        text[length] = *at;
    }
    text[length] = '\0';
}

static void read_argument(reader_t *reader, void *value, uint32_t size)
{
    uint64_t address = round_up(reader->next_argument, size);
    memcpy(value, generic_at(reader->thread, address, size, ACCESS_READ, reader->line), size);
    reader->next_argument = address + size;
    reader->n_arguments++;
}

static void print_conversion(reader_t *reader, const char *conversion)
{
    char kind = conversion[strlen(conversion) - 1];
    if (kind == '%') {
        putchar('%');
    } else if (kind == 's') {
        char text[MAX_TEXT];
        uint64_t address = 0;
        read_argument(reader, &address, sizeof address);
        read_text(reader, address, text);
        printf(conversion, text);
    } else if (strchr("aAeEfFgG", kind)) {
        double real = 0;
        read_argument(reader, &real, sizeof real);
        printf(conversion, real);
    } else if (strpbrk(conversion, "lzp")) {
        uint64_t wide = 0;
        read_argument(reader, &wide, sizeof wide);
        printf(conversion, wide);
    } else {
        uint32_t narrow = 0;
        read_argument(reader, &narrow, sizeof narrow);
        printf(conversion, narrow);
    }
}

int device_printf(thread_t *thread, uint64_t format, uint64_t arguments, int line)
{
    reader_t reader = {thread, arguments, 0, line};
    char text[MAX_TEXT];
    read_text(&reader, format, text);
    for (const char *at = text; *at;) {
        size_t length = *at == '%' ? strspn(at + 1, "#0123456789-+ .hlz") + 2 : 1;
        if (length == 1 || !at[length - 1] || !strchr("%csdiouxXpaAeEfFgG", at[length - 1])) {
            putchar(*at++);
            continue;
        }
        char conversion[MAX_CONVERSION];
        snprintf(conversion, sizeof conversion, "%.*s", (int)length, at);
        print_conversion(&reader, conversion);
        at += length;
    }
    fflush(stdout);
    return reader.n_arguments;
}
