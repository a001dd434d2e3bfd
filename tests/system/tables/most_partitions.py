"""A shuffle between thousands of partitions and thousands of others."""

from partitions import check_counts


def case_thousands_in_and_out(case):
    check_counts(case, 4000, 4000)
