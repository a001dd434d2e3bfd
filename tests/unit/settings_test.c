#include "base/clock.h"
#include "base/log.h"
#include "base/settings.h"
#include "unit.h"

#include <gdrt/runtime.h>

#define GIB (UINT64_C(1) << 30)

static int clear_environment(void **state)
{
    (void)state;
    return clearenv();
}

TEST(sizes_are_read_as_people_type_them)
{
    static const struct {
        const char *text;
        uint64_t bytes;
    } sizes[] = {{"38GB", 38000000000},     {"38 GiB", 38 * GIB},  {"38g", 38 * GIB},
                 {" 38 gb\n", 38000000000}, {"1.5G", 3 * GIB / 2}, {"50_000_000", 50000000},
                 {"4e9", 4000000000},       {".5 TiB", 512 * GIB}, {"1024 B", 1024},
                 {"0.1GB", 100000000}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        amount_t amount;
        assert_true(text_to_amount(sizes[i].text, &amount));
        assert_int_equal(amount.bytes, sizes[i].bytes);
    }
}

TEST(shares_are_percentages_or_fractions)
{
    static const char *const texts[] = {"80%", "80 %", "0.8", "80.0%"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        amount_t amount;
        assert_true(text_to_amount(texts[i], &amount));
        assert_true(amount.bytes == 0 && amount.share == 0.8);
    }
}

TEST(doubtful_sizes_are_refused_and_not_guessed_at)
{
    static const char *const texts[] = {
        "",     "GB",    "0",   "0%",    "-1G", "101%", "1,5GB", "1 2",  "38 GBs",    "1__0",
        "0x10", "1e400", "nan", "1.2.3", "_1",  "1_",   "1e",    "0.1B", "9999999TiB"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        amount_t amount;
        if (text_to_amount(texts[i], &amount))
            fail_msg("'%s' was accepted", texts[i]);
    }
}

TEST(times_and_switches_are_read_as_people_type_them)
{
    uint64_t time;
    assert_true(text_to_nanoseconds("60s", &time) && time == 60 * SECOND);
    assert_true(text_to_nanoseconds("250 ms", &time) && time == 250 * MILLISECOND);
    assert_true(text_to_nanoseconds("1.5min", &time) && time == 90 * SECOND);
    assert_true(text_to_nanoseconds("2", &time) && time == 2 * SECOND);
    assert_true(text_to_nanoseconds("0", &time) && time == 0);
    assert_false(text_to_nanoseconds("1:30", &time));
    bool on;
    assert_true(text_to_bool("True", &on) && on);
    assert_true(text_to_bool(" OFF ", &on) && !on);
    assert_false(text_to_bool("2", &on));
}

TEST(sizes_are_written_in_the_largest_unit)
{
    assert_string_equal(size_text(0).text, "0 B");
    assert_string_equal(size_text(16 << 20).text, "16 MiB");
    assert_string_equal(size_text(3 * GIB / 2).text, "1.50 GiB");
    assert_string_equal(size_text(UINT64_MAX).text, "16 EiB");
}

TEST(an_unset_or_blank_setting_has_its_default)
{
    settings_t settings;
    fault_t fault;
    setenv("GDRT_DEVICE", " ", 1);
    assert_true(settings_load(&settings, &fault));
    assert_true(settings.device == DEVICE_AUTO && settings_log_level(&settings) == LOG_LEVEL_INFO);
    assert_true(settings.pool && !settings.scheduler_works && !settings.host_memory.bytes);
    assert_int_equal(settings.liveness_timeout, 30 * SECOND);
}

TEST(an_override_beats_the_environment_until_it_is_removed)
{
    settings_t settings;
    fault_t fault;
    setenv("GDRT_DEVICE", "CUDA", 1);
    assert_int_equal(gdrt_configure("GDRT_DEVICE", "cpu"), GDRT_OK);
    assert_int_equal(gdrt_configure("GDRT_DEVICE", "tpu"), GDRT_ERR_INVALID);
    assert_true(settings_load(&settings, &fault) && settings.device == DEVICE_HOST);
    assert_int_equal(gdrt_configure("GDRT_DEVICE", NULL), GDRT_OK);
    assert_true(settings_load(&settings, &fault) && settings.device == DEVICE_CUDA);
}

TEST(counts_and_plain_sizes_keep_to_their_range)
{
    static const char *const refused[][2] = {
        {"GDRT_GPU_STREAMS", "0"},      {"GDRT_GPU_STREAMS", "17"},  {"GDRT_GPU_STREAMS", "2.5"},
        {"GDRT_GPU_STREAMS", "4B"},     {"GDRT_GPU_STREAMS", "50%"}, {"GDRT_PENDING_MEMORY", "50%"},
        {"GDRT_PENDING_MEMORY", "1000"}};
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        assert_int_equal(gdrt_configure(refused[i][0], refused[i][1]), GDRT_ERR_INVALID);
        assert_contains(gdrt_last_error(), refused[i][0]);
    }
    settings_t settings;
    fault_t fault;
    setenv("GDRT_GPU_STREAMS", " 1 ", 1);
    setenv("GDRT_PENDING_MEMORY", "2 GiB", 1);
    assert_true(settings_load(&settings, &fault));
    assert_true(settings.gpu_streams == 1 && settings.pending_memory == 2 * GIB);
}

static const char *warning_for(const char *name)
{
    static char warning[FAULT_TEXT_MAX];
    setenv(name, "1", 1);
    settings_find_typos(warning);
    unsetenv(name);
    return warning;
}

TEST(a_typo_gets_the_nearest_name_and_a_stranger_none)
{
    assert_contains(warning_for("GDRT_HOST_MEMROY"), "did you mean GDRT_HOST_MEMORY?");
    assert_contains(warning_for("GDRT_device"), "did you mean GDRT_DEVICE?");
    assert_contains(warning_for("GDRT_SCRATCH"), "did you mean GDRT_SCRATCH_DIR?");
    assert_string_equal(warning_for("GDRT_FLUX_CAPACITOR"), "GDRT_FLUX_CAPACITOR is not a setting");
    assert_string_equal(warning_for("GDRT_LOG"), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_are_read_as_people_type_them),
        cmocka_unit_test(shares_are_percentages_or_fractions),
        cmocka_unit_test(doubtful_sizes_are_refused_and_not_guessed_at),
        cmocka_unit_test(times_and_switches_are_read_as_people_type_them),
        cmocka_unit_test(sizes_are_written_in_the_largest_unit),
        cmocka_unit_test_setup(an_unset_or_blank_setting_has_its_default, clear_environment),
        cmocka_unit_test_setup(an_override_beats_the_environment_until_it_is_removed,
                               clear_environment),
        cmocka_unit_test_setup(counts_and_plain_sizes_keep_to_their_range, clear_environment),
        cmocka_unit_test_setup(a_typo_gets_the_nearest_name_and_a_stranger_none, clear_environment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
