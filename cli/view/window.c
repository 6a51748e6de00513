#include "view/window.h"

#include <SDL.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "view/picture.h"

enum { WIDTH = 900, HEIGHT = 800, REDRAW_MILLISECONDS = 40 };

static struct {
    const spx_method *method;
    const overlay *drawing;
    spx_run_params callers;
    pthread_t thread;
    sem_t started;
    char problem[256];
    atomic_bool closing, quit;
    /* While this is set the snapshot is the window's, and else the run's. */
    atomic_bool is_full;
    snapshot shown;
    char *memory;
} window;

static const void *keep(char **end, const void *source, size_t bytes) {
    *end += bytes;
    return memcpy(*end - bytes, source, bytes);
}

static void take_snapshot(const spx_plan_info *plan, const spx_record *record) {
    const spx_image *frame = record->frame;
    const spx_focus_result *focus = window.drawing->has_profile ? record->details : NULL;
    const size_t row = (size_t)frame->width * frame->type,
                 stride = frame->stride ? frame->stride : row;
    const size_t profile = focus ? (size_t)focus->profile_length * sizeof(float) : 0;
    size_t column = sizeof(float);
    for (int axis = 0; axis < plan->axis_count; axis++)
        column *= (size_t)plan->axes[axis].length;
    if (!window.memory)
        window.memory = malloc(SPX_MAX_COLUMNS * column + profile + row * (size_t)frame->height);
    char *end = window.memory;
    if (!end)
        return;
    snapshot *shown = &window.shown;
    *shown = (snapshot){{NULL, frame->width, frame->height, 0, frame->type}, *plan, {record->tag}};
    for (int i = 0; (plan->columns ? plan->columns : window.method->columns)[i].name; i++)
        shown->record.columns[i] = keep(&end, record->columns[i], column);
    if (focus) {
        shown->focus = *focus;
        shown->focus.profile = keep(&end, focus->profile, profile);
    }
    shown->frame.data = end;
    for (size_t y = 0; y < (size_t)frame->height; y++)
        keep(&end, (const char *)frame->data + y * stride, row);
    window.is_full = true;
}

static void see_record(void *user, const spx_plan_info *plan, const spx_units *units,
                       const spx_record *record) {
    if (!window.is_full)
        take_snapshot(plan, record);
    if (window.callers.on_record)
        window.callers.on_record(user, plan, units, record);
}

static int should_stop(void *user) {
    return window.quit || window.callers.should_stop(user);
}

static void draw(SDL_Window *screen) {
    const snapshot *shown = &window.shown;
    SDL_Surface *surface = SDL_GetWindowSurface(screen);
    if (!surface)
        return;
    cairo_t *page = new_page(surface->w, surface->h);
    const box picture =
        fitted_box((box){0, 0, surface->w, surface->h}, shown->frame.width, shown->frame.height);
    cairo_surface_t *greys = new_picture(&shown->frame, WIDTH);
    draw_picture(page, greys, picture);
    cairo_surface_destroy(greys);
    window.drawing->draw(page, shown, picture, picture.width / shown->frame.width);
    cairo_surface_t *drawn = cairo_get_target(page);
    cairo_surface_flush(drawn);
    SDL_ConvertPixels(surface->w, surface->h, SDL_PIXELFORMAT_RGB888,
                      cairo_image_surface_get_data(drawn), cairo_image_surface_get_stride(drawn),
                      surface->format->format, surface->pixels, surface->pitch);
    SDL_UpdateWindowSurface(screen);
    cairo_destroy(page);
    char title[96];
    snprintf(title, sizeof title, "subpix %s: %s %llu; q ends the run", window.method->name,
             window.method->job_name, (unsigned long long)shown->record.tag);
    SDL_SetWindowTitle(screen, title);
}

/* It yields to every other thread, so that drawing takes only the time that measuring leaves. */
static void serve(SDL_Window *screen) {
    pthread_setschedparam(pthread_self(), SCHED_IDLE, &(struct sched_param){0});
    while (!window.closing) {
        for (SDL_Event event; SDL_PollEvent(&event);)
            if (event.type == SDL_QUIT ||
                (event.type == SDL_KEYDOWN && event.key.keysym.sym == SDLK_q))
                window.quit = true;
        const bool had_snapshot = window.is_full;
        if (had_snapshot)
            draw(screen);
        SDL_Delay(REDRAW_MILLISECONDS);
        if (had_snapshot)
            window.is_full = false;
    }
}

/* Without a display, SDL would go on with a driver that shows nothing. */
static void *run_window(void *unused) {
    SDL_SetHint(SDL_HINT_NO_SIGNAL_HANDLERS, "1");
    SDL_SetHint(SDL_HINT_VIDEODRIVER, "x11,wayland");
    SDL_SetHint(SDL_HINT_FRAMEBUFFER_ACCELERATION, "0");
    SDL_Window *screen =
        SDL_Init(SDL_INIT_VIDEO) != 0
            ? NULL
            : SDL_CreateWindow("subpix", SDL_WINDOWPOS_UNDEFINED, SDL_WINDOWPOS_UNDEFINED, WIDTH,
                               HEIGHT, SDL_WINDOW_RESIZABLE);
    snprintf(window.problem, sizeof window.problem, "%s", screen ? "" : SDL_GetError());
    sem_post(&window.started);
    if (screen) {
        serve(screen);
        SDL_DestroyWindow(screen);
    }
    SDL_Quit();
    return unused;
}

spx_status window_open(const spx_method *method, const overlay *drawing, spx_run_params *run) {
    window.method = method;
    window.drawing = drawing;
    window.callers = *run;
    sem_init(&window.started, 0, 0);
    if (pthread_create(&window.thread, NULL, run_window, NULL) != 0)
        return out_of_memory();
    while (sem_wait(&window.started) != 0) {
    }
    if (*window.problem) {
        window_close();
        return REFUSE("--show cannot open a window (%s); check DISPLAY", window.problem);
    }
    run->on_record = see_record;
    run->should_stop = should_stop;
    return SPX_OK;
}

bool window_close(void) {
    window.closing = true;
    pthread_join(window.thread, NULL);
    free(window.memory);
    return window.quit;
}
