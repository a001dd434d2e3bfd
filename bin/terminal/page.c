#include "terminal/page.h"

#include "base/memory.h"
#include "terminal/console.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { CELL_MAX = 512, LINE_SIZE = 4096 };

static void make_literal(const page_t *page, const char *text, char literal[2 * CELL_MAX])
{
    while (*text) {
        if (page->markdown && strchr("\\`*_[]<>|&~$@#", *text))
            *literal++ = '\\';
        *literal++ = console_take_harmless(&text);
    }
    *literal = '\0';
}

__attribute__((format(printf, 2, 0))) static void print_cell(page_t *page, const char *format,
                                                             va_list args)
{
    char text[CELL_MAX], literal[2 * CELL_MAX];
    vsnprintf(text, sizeof text, format, args);
    make_literal(page, text, literal);
    const int width = page->next_column++->width;
    const bool ends_row = !page->next_column->title;
    if (page->markdown)
        printf("| %s %s", literal, ends_row ? "|" : "");
    else
        printf("  %*s", ends_row && width < 0 ? 0 : width, literal);
    if (ends_row) {
        putchar('\n');
        page->next_column = page->columns;
    }
}

void page_cell(page_t *page, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_cell(page, format, args);
    va_end(args);
}

void page_field(page_t *page, const char *name, const char *format, ...)
{
    page_cell(page, "%s", name);
    va_list args;
    va_start(args, format);
    print_cell(page, format, args);
    va_end(args);
}

void page_title(page_t *page, const char *title)
{
    printf("%s%s\n", page->markdown ? "## " : "", title);
}

void page_line(const char *format, ...)
{
    char text[LINE_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    for (const char *rest = text; *rest;)
        putchar(console_take_harmless(&rest));
    putchar('\n');
}

void page_fit(column_t *column, const char *text)
{
    const int width = (int)max_u64(strlen(column->title), strnlen(text, CELL_MAX));
    if (width > -column->width)
        column->width = -width;
}

static void start_table(page_t *page, const char *heading, const column_t *columns)
{
    if (page->is_folded)
        printf("\n<details>\n<summary>%s</summary>\n\n", heading);
    else
        printf(page->markdown ? "\n### %s\n\n" : "\n%s\n", heading);
    page->columns = page->next_column = columns;
}

static void print_titles(page_t *page)
{
    for (const column_t *column = page->columns; column->title; column++)
        page_cell(page, "%s", column->title);
    if (!page->markdown)
        return;
    for (const column_t *column = page->columns; column->title; column++)
        fputs(column->width < 0 ? "|---" : "|--:", stdout);
    puts("|");
}

void page_table(page_t *page, const char *heading, const column_t *columns)
{
    start_table(page, heading, columns);
    print_titles(page);
}

void page_folded_table(page_t *page, const char *heading, const column_t *columns)
{
    page->is_folded = page->markdown;
    page_table(page, heading, columns);
}

void page_fields(page_t *page, const char *heading)
{
    static const column_t columns[] = {{"Name", -22}, {"Value", -1}, {0}};
    start_table(page, heading, columns);
    if (page->markdown)
        print_titles(page);
}

void page_end_table(page_t *page)
{
    if (page->is_folded)
        puts("\n</details>");
    page->is_folded = false;
}
