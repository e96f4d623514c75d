/* Everything that the launcher waits for, signals and the sidecar's commands, as one stream of events. */
#include "launcher.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static int signals, commands, events;

double monotonic_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

/* For the sidecar, which is another user, whatever the image's umask. */
int create_readable(const char *path) {
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0644);
    fchmod(file, 0644);
    return file;
}

/* Whichever container starts first makes the FIFO. Opening both ends never blocks. */
static int open_fifo(const char *shared, const char *name) {
    char *path = format("%s/%s", shared, name);
    mode_t mask = umask(0);
    mkfifo(path, 0666);
    umask(mask);
    int fifo = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (fifo < 0) die(path);
    free(path);
    return fifo;
}

/* Returns the signals to wait for. */
sigset_t block_signals(void) {
    sigset_t handled;
    sigemptyset(&handled);
    int numbers[] = {SIGCHLD, SIGPIPE, SIGTERM, SIGINT, SIGQUIT, SIGHUP, SIGUSR1, SIGUSR2};
    for (size_t index = 0; index < sizeof numbers / sizeof *numbers; index++) sigaddset(&handled, numbers[index]);
    /* Blocked signals are delivered even to PID 1. An inherited SIG_IGN would lose the trainer's exit code. */
    sigprocmask(SIG_BLOCK, &handled, NULL);
    signal(SIGCHLD, SIG_DFL);
    sigdelset(&handled, SIGPIPE);
    return handled;
}

void unblock_signals(void) {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* False if the sidecar has left already. It makes `quit` before it looks for `started`, so one sees the other. */
bool open_channel(const char *shared) {
    sigset_t handled = block_signals();
    if ((signals = signalfd(-1, &handled, SFD_NONBLOCK | SFD_CLOEXEC)) < 0) die("cannot wait for signals");

    commands = open_fifo(shared, "commands");
    events = open_fifo(shared, "events");
    char *started = format("%s/started", shared), *quit = format("%s/quit", shared);
    if (close(create_readable(started)) < 0) die(started);
    bool wanted = access(quit, F_OK) < 0;
    free(started);
    free(quit);
    wake_sidecar();
    return wanted;
}

void wake_sidecar(void) {
    /* A full FIFO can be ignored: it already wakes the sidecar. */
    (void)!write(events, "!", 1);
}

/* Waits until `deadline` at most, or less: after a NOTHING event, the caller must check its state again. */
Event next_event(double deadline) {
    double wait = deadline - monotonic_seconds();
    struct pollfd sources[] = {{signals, POLLIN, 0}, {commands, POLLIN, 0}};
    poll(sources, 2, wait <= 0 ? 0 : wait > 60 ? 60000 : (int)(wait * 1000) + 1);

    Event event = {.kind = NOTHING};
    struct signalfd_siginfo info;
    char command[COMMAND_BYTES + 1] = "";
    if (read(signals, &info, sizeof info) > 0) {
        event.signal = info.ssi_signo == SIGCHLD ? 0 : info.ssi_signo;
        /* An image's STOPSIGNAL may be any of these. */
        if (event.signal == SIGTERM || event.signal == SIGINT || event.signal == SIGQUIT) event.kind = INTERRUPT;
    } else if (read(commands, command, COMMAND_BYTES) > 0) {
        if (sscanf(command, "run %255s", event.name) == 1) event.kind = RUN;
        if (sscanf(command, "stop %255s %255s", event.name, event.detail) == 2) event.kind = STOP;
        if (sscanf(command, "ask %255s %255s", event.name, event.detail) == 2) event.kind = ASK;
        if (strcmp(command, "quit") == 0) event.kind = QUIT;
    }
    return event;
}
