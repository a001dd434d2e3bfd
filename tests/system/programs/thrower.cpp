// A task throws, on the thread of a task that waits for it and would catch the exception.
#include <gdrt/gdrt.h>

#include <stdexcept>

static gdrt_status_t child(gdrt_task_t *)
{
    throw std::runtime_error("negative input");
}

static gdrt_status_t parent(gdrt_task_t *task)
{
    try {
        return gdrt_wait(gdrt_call(gdrt_task_runtime(task), "child", nullptr, 0), GDRT_FOREVER);
    } catch (const std::exception &error) {
        return gdrt_task_fail(task, "%s", error.what());
    }
}

static int drive(gdrt_t *rt, int, char **)
{
    gdrt_release(gdrt_call(rt, "parent", nullptr, 0));
    return 0;
}

int main(int argc, char **argv)
{
    gdrt_register("child", child);
    gdrt_register("parent", parent);
    return gdrt_main(argc, argv, drive);
}
