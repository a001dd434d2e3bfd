#include "stacks.h"

#include "base/text.h"
#include "common/pattern.h"
#include "common/process.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <string.h>

extern const char __executable_start[], etext[];

call_stack_t stack_from(const void *caller)
{
    call_stack_t stack;
    const int depth = backtrace(stack.frames, STACK_FRAMES);
    int first = 0;
    while (first < depth && stack.frames[first] != caller)
        first++;
    stack.depth = depth - first;
    memmove(stack.frames, stack.frames + first, (size_t)stack.depth * sizeof(void *));
    return stack;
}

uint64_t stack_hash(const call_stack_t *stack, int depth)
{
    enum { PAGE = 4096 }; /* a library is loaded at any multiple of this */
    const uintptr_t start = (uintptr_t)__executable_start, end = (uintptr_t)etext;
    uint64_t hash = 0;
    for (int i = 0; i < stack->depth && i < depth; i++) {
        const uintptr_t frame = (uintptr_t)stack->frames[i];
        hash = scramble(hash + (frame >= start && frame < end ? frame - start : frame % PAGE));
    }
    return hash | 1;
}

void stack_say(const char *label, const char *call, const call_stack_t *stack)
{
    char text[2048] = "";
    for (int i = 0; i < stack->depth; i++) {
        Dl_info info;
        struct link_map *object;
        if (!dladdr1(stack->frames[i], &info, (void **)&object, RTLD_DL_LINKMAP))
            continue;
        const char *slash = strrchr(object->l_name, '/');
        text_append(text, sizeof text, "%s+%zx,", slash ? slash + 1 : "heap",
                    (size_t)((uintptr_t)stack->frames[i] - object->l_addr - 1));
    }
    say("%s call=%s stack=%s", label, call, text);
}
