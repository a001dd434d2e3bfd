/* Headings and tables on stdout, as plain text or Markdown. Cells are always shown literally. */
#ifndef GDRT_TERMINAL_PAGE_H
#define GDRT_TERMINAL_PAGE_H

#include <stdbool.h>

/* A list of columns ends with one that has no title. */
typedef struct column {
    const char *title;
    int width; /* as in printf: negative aligns left */
} column_t;

typedef struct page {
    bool markdown;
    bool is_folded;
    const column_t *columns, *next_column;
} page_t;

void page_title(page_t *page, const char *title);

/* One line of plain text, shown literally. */
__attribute__((format(printf, 1, 2))) void page_line(const char *format, ...);

/* Widens a column that aligns left, or has no width yet, to hold its title and `text`. */
void page_fit(column_t *column, const char *text);

void page_table(page_t *page, const char *heading, const column_t *columns);
/* For a table that can be long: Markdown shows only its heading until that is clicked. */
void page_folded_table(page_t *page, const char *heading, const column_t *columns);
/* A table of names and values, to fill with page_field. */
void page_fields(page_t *page, const char *heading);
void page_end_table(page_t *page);

/* Cells fill the table from left to right, and then start a new row. */
__attribute__((format(printf, 2, 3))) void page_cell(page_t *page, const char *format, ...);
__attribute__((format(printf, 3, 4))) void page_field(page_t *page, const char *name,
                                                      const char *format, ...);

#endif
