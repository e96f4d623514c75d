/* A reused pod. Each lane is a process that runs one trial after another, and has a shared folder of its own.
 *
 * The first process only starts the lanes and the preloader, and passes signals on. So the preloader and the trials of
 * other lanes are not among a lane's descendants, which the lane freezes and kills.
 */
#include "launcher.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* The sidecar ends an idle pod far sooner. This is for when the sidecar's container has died. */
#define ABANDONED_SECONDS 90
/* As MAX_PER_WORKER in the API. */
#define MAX_LANES 16

/* For each lane, when it finished its last trial, or INFINITY while it runs one. All lanes see it. */
static volatile double *idle_since;
static int lane_count;

/* The sidecar asks for the next attempt only once it has read all of the one before. */
static void clear_away(const char *shared, char **assignment) {
    for (Words ending = (char *[]){"record", "initial", "answer", "cold", NULL}; *ending; ending++) {
        char *path = format("%s/%s.%s", shared, value_of(assignment, "name"), *ending);
        unlink(path);
        free(path);
    }
    remove_spool();
    if (rmdir(value_of(assignment, "folder")) < 0) remove_in_background(value_of(assignment, "folder"));
    free_words(assignment);
}

static bool is_abandoned(void) {
    for (int lane = 0; lane < lane_count; lane++)
        if (monotonic_seconds() - idle_since[lane] < ABANDONED_SECONDS) return false;
    return true;
}

static int run_lane(int lane, const char *shared, Words argv) {
    if (!open_channel(shared)) return EXIT_BY_SIGNAL + SIGTERM;
    char **assignment = NULL;
    while (!is_abandoned()) {
        Event event = next_event(monotonic_seconds() + 1);
        if (event.kind == QUIT) break;
        if (event.kind == INTERRUPT) return EXIT_BY_SIGNAL + event.signal;
        /* A sidecar that was restarted says "run" again. */
        if (event.kind != RUN || (assignment && strcmp(event.name, value_of(assignment, "name")) == 0)) continue;
        idle_since[lane] = INFINITY;
        if (assignment) clear_away(shared, assignment);
        char *path = format("%s/%s.words", shared, event.name);
        assignment = read_words(path);
        free(path);
        Outcome outcome = run_attempt(shared, assignment, argv, lane_count > 1 ? LOG_LABELLED : LOG_MERGED);
        if (outcome.pod_must_end) return outcome.code;
        idle_since[lane] = monotonic_seconds();
    }
    return EXIT_SUCCESS;
}

/* As `lane_folder` in pod.py. Whichever container starts first makes it. */
static const char *lane_folder(const char *shared, int lane) {
    if (lane == 0) return shared;
    char *folder = format("%s/lane-%d", shared, lane);
    mode_t mask = umask(0);
    mkdir(folder, 0777);
    umask(mask);
    return folder;
}

static void signal_lanes(const pid_t *lanes, int number) {
    for (int lane = 0; lane < lane_count; lane++)
        if (lanes[lane]) kill(lanes[lane], number);
}

/* The first lane to end ends the pod, and gives its exit code. */
static int await_lanes(pid_t *lanes, const sigset_t *signals) {
    int code = -1, status;
    for (int running = lane_count; running;) {
        int number = sigwaitinfo(signals, NULL);
        if (number > 0 && number != SIGCHLD) signal_lanes(lanes, number);
        for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
            for (int lane = 0; lane < lane_count; lane++) {
                if (lanes[lane] != pid) continue;
                lanes[lane] = 0, running--;
                if (code < 0) signal_lanes(lanes, SIGTERM);
                if (code < 0) code = exit_code_of(status);
            }
    }
    return code;
}

int serve(const char *shared, Words settings, Words argv) {
    pid_t lanes[MAX_LANES] = {0};
    lane_count = value_of(settings, "lanes") ? atoi(value_of(settings, "lanes")) : 1;
    idle_since = mmap(NULL, MAX_LANES * sizeof *idle_since, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (idle_since == MAP_FAILED || lane_count < 1 || lane_count > MAX_LANES) die("cannot start the lanes");
    sigset_t signals = block_signals();
    start_preloader(shared, settings);
    for (int lane = 0; lane < lane_count; lane++) {
        idle_since[lane] = monotonic_seconds();
        if ((lanes[lane] = fork()) < 0) die("cannot start a process");
        if (lanes[lane] == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            _exit(run_lane(lane, lane_folder(shared, lane), argv));
        }
    }
    return await_lanes(lanes, &signals);
}
