#include "commands/shard.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

/* Slurm comes last, since its variables are also there under an mpirun that it has started.
 * SLURM_NTASKS is of no use: it counts the tasks that a job may start, and not those that run. */
static const struct {
    const char *rank, *count, *rank_on_node;
} launchers[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"},
};

/* Returns -1 unless the text is a whole number of 0 or more, followed by `ending`. */
static int number_before(const char *text, char ending) {
    char *end;
    const long number = text ? strtol(text, &end, 10) : -1;
    return number >= 0 && number <= INT_MAX && end > text && *end == ending ? (int)number : -1;
}

static int number_in(const char *variable) {
    return number_before(getenv(variable), '\0');
}

/* A selector that names no single device takes the GPUs of its back end in turn. */
static void choose_gpu(spx_run_params *run, int rank_on_node) {
    const bool is_auto = strcasecmp(run->device, "auto") == 0;
    if (!is_auto && strcasecmp(run->device, "cuda") != 0 && strcasecmp(run->device, "opencl") != 0)
        return;
    spx_device_info list[MOST_LISTED_DEVICES];
    const int total = list_devices(list);
    int count = 0;
    for (int i = 0; i < total; i++) {
        const char *backend = !is_auto ? run->device : list[count ? 0 : i].backend;
        if (strcmp(list[i].type, "gpu") == 0 && strcasecmp(list[i].backend, backend) == 0)
            list[count++] = list[i];
    }
    if (count > 1)
        snprintf(run->device, sizeof run->device, "%s", list[rank_on_node % count].selector);
}

/* One process among those that a launcher started, or one task of a job array. */
typedef struct position {
    int index, count;
} position;

/* Whether Slurm runs this process by itself, from a batch script or from salloc's shell. A rank
 * that comes without a count means that there are other processes, but not how many. */
static bool is_alone_in_slurm_job(void) {
    return (getenv("SLURM_JOB_ID") || getenv("SLURM_PROCID") || getenv("SLURM_ARRAY_TASK_ID")) &&
           number_in("SLURM_PROCID") <= 0 && !getenv("SLURM_STEP_NUM_TASKS") &&
           !getenv("OMPI_COMM_WORLD_RANK") && !getenv("PMI_RANK") && !getenv("PMIX_RANK");
}

static spx_status find_rank(position *rank) {
    for (int i = 0; i < LENGTH(launchers); i++) {
        *rank = (position){number_in(launchers[i].rank), number_in(launchers[i].count)};
        if (rank->index < 0 || rank->index >= rank->count)
            continue;
        /* A command that is typed into the shell of `srun --pty` runs in the first task alone. */
        if (rank->count > 1 && getenv("SLURM_PTY_PORT") && isatty(STDIN_FILENO))
            return REFUSE("--shard auto cannot tell whether all %d tasks of srun --pty run this "
                          "command; start it with a plain srun, or give --shard I/N",
                          rank->count);
        return SPX_OK;
    }
    *rank = (position){0, 1};
    return is_alone_in_slurm_job()
               ? SPX_OK
               : REFUSE("--shard auto finds no rank from Slurm, Open MPI or MPICH; start this with "
                        "srun or mpirun, or give --shard I/N");
}

/* Slurm describes an array by its least and greatest index, its step and its count, so a task knows
 * its place only if the indices are evenly spaced. A lone task or a list with gaps is usually a
 * second try at part of a larger array, whose size is not known here. */
static spx_status find_array_task(position *task) {
    *task = (position){0, 1};
    if (!getenv("SLURM_ARRAY_TASK_ID"))
        return SPX_OK;
    const int64_t own = number_in("SLURM_ARRAY_TASK_ID"),
                  count = number_in("SLURM_ARRAY_TASK_COUNT");
    const int64_t first = number_in("SLURM_ARRAY_TASK_MIN"),
                  last = number_in("SLURM_ARRAY_TASK_MAX");
    const int64_t step = getenv("SLURM_ARRAY_TASK_STEP") ? number_in("SLURM_ARRAY_TASK_STEP") : 1;
    if (count < 2 || step < 1 || first < 0 || own < first || own > last ||
        last - first != (count - 1) * step || (own - first) % step != 0)
        return REFUSE("--shard auto needs a job array that is one range of 2 tasks or more, such "
                      "as --array=0-7; to run some tasks again, submit the whole range with "
                      "--resume, or give each --shard I/N with the first run's N");
    *task = (position){(int)((own - first) / step), (int)count};
    return SPX_OK;
}

/* Each task of an array takes a share, which its ranks divide among themselves. */
static spx_status ask_launcher(spx_run_params *run) {
    position rank, task;
    TRY(find_rank(&rank));
    TRY(find_array_task(&task));
    if ((int64_t)task.count * rank.count > SPX_MAX_SHARDS)
        return REFUSE("--shard auto finds more than %d processes; start fewer", SPX_MAX_SHARDS);
    run->shard = task.index * rank.count + rank.index;
    run->shard_count = task.count * rank.count;
    if (task.count > 1)
        spx_log(SPX_LOG_INFO, "the job array's %d tasks share this run, and this is shard %d/%d",
                task.count, run->shard, run->shard_count);
    int rank_on_node = -1;
    for (int i = 0; i < LENGTH(launchers) && rank_on_node < 0; i++)
        rank_on_node = number_in(launchers[i].rank_on_node);
    choose_gpu(run, rank_on_node < 0 ? rank.index : rank_on_node);
    return SPX_OK;
}

spx_status take_shard(invocation *self, bool renames) {
    spx_run_params *run = &self->run;
    if (strcasecmp(self->shard, "auto") == 0) {
        TRY(ask_launcher(run));
    } else {
        run->shard = number_before(self->shard, '/');
        run->shard_count = run->shard < 0 ? 0 : number_before(strchr(self->shard, '/') + 1, '\0');
        if (run->shard < 0 || run->shard >= run->shard_count || run->shard_count > SPX_MAX_SHARDS)
            return REFUSE("shard cannot be '%s'; give auto, or I/N with I from 0 to N - 1",
                          self->shard);
    }
    char *const paths[] = {self->output, self->plot};
    for (int i = 0; i < LENGTH(paths) && renames; i++)
        if (*paths[i])
            TRY(spx_shard_path(paths[i], run->shard, paths[i]));
    return SPX_OK;
}
