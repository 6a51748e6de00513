#include "sink/table_writer.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/threads.h"

/* A record of fewer points is written sooner than a thread wakes. Copies of one of more points
 * would add too much to a run's memory. Both are written by the caller. */
enum { FEWEST_POINTS = 1024, MOST_POINTS = 1 << 18, MOST_WRITERS = 8 };

/* A thread, with room for one record. */
typedef struct writer {
    table_writer *table;
    pthread_t thread;
    int64_t turn; /* the place of its record among all, or -1 while it has none */
    spx_record record;
    spx_stamp stamp;
    char *values, *text;
} writer;

typedef struct writer_team {
    writer writers[MOST_WRITERS];
    int count;
    pthread_mutex_t lock; /* guards the rest, and the writers' turns */
    pthread_cond_t changed;
    int64_t given, done;
    bool is_closing;
    spx_status failure;
    char reason[2048];
} writer_team;

static flow_tally tally_of(const table_writer *self, const spx_record *record) {
    return self->tally ? tally_record(record, flag_column(self->spec.method),
                                      record_points(&self->spec.plan))
                       : (flow_tally){0};
}

static void count_record(table_writer *self, flow_tally tally) {
    self->written++;
    if (self->tally)
        add_tally(self->tally, tally);
}

static void write_in_turn(writer *self) {
    table_writer *table = self->table;
    writer_team *team = table->team;
    const sink_format *format = table->format;
    const char *end = self->text ? format->encode(table->sink, &self->record, self->text) : NULL;
    const flow_tally tally = tally_of(table, &self->record);
    pthread_mutex_lock(&team->lock);
    while (team->done < self->turn)
        pthread_cond_wait(&team->changed, &team->lock);
    const bool has_failed = team->failure != SPX_OK;
    pthread_mutex_unlock(&team->lock);
    if (has_failed)
        return;
    const spx_status status = end ? format->append(table->sink, self->text, end)
                                  : format->write(table->sink, &self->record);
    if (status == SPX_OK) {
        count_record(table, tally);
        return;
    }
    pthread_mutex_lock(&team->lock);
    team->failure = status;
    snprintf(team->reason, sizeof team->reason, "%s", spx_last_error());
    pthread_mutex_unlock(&team->lock);
}

static void *write_records(void *context) {
    writer *self = context;
    writer_team *team = self->table->team;
    pthread_mutex_lock(&team->lock);
    while (!team->is_closing) {
        if (self->turn < 0) {
            pthread_cond_wait(&team->changed, &team->lock);
            continue;
        }
        pthread_mutex_unlock(&team->lock);
        write_in_turn(self);
        pthread_mutex_lock(&team->lock);
        self->turn = -1;
        team->done++;
        pthread_cond_broadcast(&team->changed);
    }
    pthread_mutex_unlock(&team->lock);
    return NULL;
}

static size_t column_bytes(const table_writer *self) {
    return record_points(&self->spec.plan) * sizeof(float);
}

/* Without encode(), a second writer only holds the next record ready. */
static spx_status start_team(table_writer *self) {
    writer_team *team = self->team = malloc(sizeof *team);
    if (!team)
        return OUT_OF_MEMORY();
    *team = (writer_team){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    const bool encodes = self->format->encode;
    const int count = !encodes ? 2 : self->threads ? self->threads : usable_cores();
    for (; team->count < MIN(count, MOST_WRITERS); team->count++) {
        writer *own = &team->writers[team->count];
        *own = (writer){self, .turn = -1};
        own->values = calloc((size_t)column_count(self->spec.method), column_bytes(self));
        own->text = encodes ? malloc(self->format->text_size(&self->spec)) : NULL;
        if (!own->values || (encodes && !own->text))
            return OUT_OF_MEMORY();
        TRY(start_thread(&own->thread, write_records, own));
    }
    return SPX_OK;
}

/* Waits until no more than `count` records are still to be written. */
static spx_status await_writers(writer_team *team, int count) {
    pthread_mutex_lock(&team->lock);
    while (team->given - team->done > count)
        pthread_cond_wait(&team->changed, &team->lock);
    const spx_status status =
        team->failure == SPX_OK ? SPX_OK : FAIL(team->failure, "%s", team->reason);
    pthread_mutex_unlock(&team->lock);
    return status;
}

static spx_status hand_over(table_writer *self, const spx_record *record) {
    writer_team *team = self->team;
    writer *own = &team->writers[team->given % team->count];
    TRY(await_writers(team, team->count - 1));
    own->record = (spx_record){record->tag};
    for (size_t i = 0; self->spec.method->columns[i].name; i++)
        own->record.columns[i] =
            memcpy(own->values + i * column_bytes(self), record->columns[i], column_bytes(self));
    if (record->stamp)
        own->record.stamp = memcpy(&own->stamp, record->stamp, sizeof own->stamp);
    pthread_mutex_lock(&team->lock);
    own->turn = team->given++;
    pthread_cond_broadcast(&team->changed);
    pthread_mutex_unlock(&team->lock);
    return SPX_OK;
}

spx_status table_write(table_writer *self, const spx_record *record) {
    const size_t points = record_points(&self->spec.plan);
    if (!self->sink)
        TRY(self->format->create(&self->spec, &self->sink));
    if (!self->team && !self->spec.is_single && points >= FEWEST_POINTS && points <= MOST_POINTS)
        TRY(start_team(self));
    if (self->team)
        return hand_over(self, record);
    TRY(self->format->write(self->sink, record));
    count_record(self, tally_of(self, record));
    return SPX_OK;
}

spx_status table_flush(table_writer *self) {
    return self->team ? await_writers(self->team, 0) : SPX_OK;
}

static void end_team(writer_team *team) {
    pthread_mutex_lock(&team->lock);
    team->is_closing = true;
    pthread_cond_broadcast(&team->changed);
    pthread_mutex_unlock(&team->lock);
    for (int i = 0; i < team->count; i++)
        pthread_join(team->writers[i].thread, NULL);
    for (int i = 0; i < MOST_WRITERS; i++) {
        free(team->writers[i].values);
        free(team->writers[i].text);
    }
    free(team);
}

spx_status table_close(table_writer *self) {
    const spx_status flushed = table_flush(self);
    if (self->team)
        end_team(self->team);
    const spx_status closed = self->sink ? self->format->close(self->sink) : SPX_OK;
    self->team = NULL;
    self->sink = NULL;
    return flushed == SPX_OK ? closed : flushed;
}
