#include "commands/shard.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Slurm comes last, since its variables are also there under an mpirun that it has started. */
static const struct {
    const char *rank, *count, *rank_on_node;
} launchers[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"},
    {"SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID"},
};

/* -1 unless the text is a number up to SPX_MAX_SHARDS, and then `ending`. */
static int number_before(const char *text, char ending) {
    char *end;
    const long number = text ? strtol(text, &end, 10) : -1;
    return number >= 0 && number <= SPX_MAX_SHARDS && end > text && *end == ending ? (int)number
                                                                                   : -1;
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

static spx_status ask_launcher(spx_run_params *run) {
    int rank_on_node = -1;
    run->shard = -1;
    for (int i = 0; i < LENGTH(launchers); i++) {
        if (run->shard < 0 || run->shard >= run->shard_count) {
            run->shard = number_before(getenv(launchers[i].rank), '\0');
            run->shard_count = number_before(getenv(launchers[i].count), '\0');
        }
        if (rank_on_node < 0)
            rank_on_node = number_before(getenv(launchers[i].rank_on_node), '\0');
    }
    if (run->shard < 0 || run->shard >= run->shard_count)
        return REFUSE("--shard auto finds no rank from Slurm, Open MPI or MPICH; start this with "
                      "srun or mpirun, or give --shard I/N");
    choose_gpu(run, rank_on_node < 0 ? run->shard : rank_on_node);
    return SPX_OK;
}

spx_status take_shard(invocation *self, bool renames) {
    spx_run_params *run = &self->run;
    if (strcasecmp(self->shard, "auto") == 0) {
        TRY(ask_launcher(run));
    } else {
        run->shard = number_before(self->shard, '/');
        run->shard_count = run->shard < 0 ? 0 : number_before(strchr(self->shard, '/') + 1, '\0');
        if (run->shard < 0 || run->shard >= run->shard_count)
            return REFUSE("shard cannot be '%s'; give auto, or I/N with I from 0 to N - 1",
                          self->shard);
    }
    char *const paths[] = {self->output, self->plot};
    for (int i = 0; i < LENGTH(paths) && renames; i++)
        if (*paths[i])
            TRY(spx_shard_path(paths[i], run->shard, paths[i]));
    return SPX_OK;
}
