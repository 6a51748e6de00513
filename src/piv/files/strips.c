#include "piv/files/strips.h"

#include "base/threads.h"

/* Fewer places are done sooner than a thread starts. */
enum { FEWEST_PLACES = 1024 };

typedef struct part_task {
    part_work *work;
    void *context;
    size_t length;
    pthread_t thread;
    int part;
    bool has_thread;
} part_task;

static void *do_part(void *context) {
    const part_task *task = context;
    const size_t strips = task->length / STRIP, part = (size_t)task->part;
    task->work(task->context, task->part, strips * part / PARTS * STRIP,
               strips * (part + 1) / PARTS * STRIP);
    return NULL;
}

void work_in_parts(size_t length, part_work *work, void *context) {
    const int threads = length < FEWEST_PLACES ? 1 : usable_cores();
    part_task tasks[PARTS];
    for (int part = PARTS - 1; part >= 0; part--) {
        part_task *own = &tasks[part];
        *own = (part_task){work, context, length, .part = part};
        own->has_thread =
            part > 0 && threads > 1 && start_thread(&own->thread, do_part, own) == SPX_OK;
        if (!own->has_thread)
            do_part(own);
    }
    for (int part = 0; part < PARTS; part++)
        if (tasks[part].has_thread)
            pthread_join(tasks[part].thread, NULL);
}
