/* The launcher's command line. launcher.h describes the whole. */
#include "launcher.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The sidecar ends an idle pod far sooner. This is for when the sidecar's container has died. */
#define ABANDONED_SECONDS 90

static const char USAGE[] = "usage: kubesweep-launcher install PATH\n"
                            "       kubesweep-launcher run SHARED KEY=VALUE... -- COMMAND...\n"
                            "       kubesweep-launcher serve SHARED -- COMMAND...\n"
                            "       kubesweep-launcher write folder=PATH [file=NAME text=TEXT]...\n"
                            "       kubesweep-launcher discard PATH...\n";

/* The sidecar asks for the next attempt only once it has read all of the one before. */
static void clear_away(const char *shared, char **assignment) {
    for (Words ending = (char *[]){"record", "initial", "answer", NULL}; *ending; ending++) {
        char *path = format("%s/%s.%s", shared, value_of(assignment, "name"), *ending);
        unlink(path);
        free(path);
    }
    remove_spool();
    if (rmdir(value_of(assignment, "folder")) < 0) remove_in_background(value_of(assignment, "folder"));
    free_words(assignment);
}

static int serve(const char *shared, Words argv) {
    char **assignment = NULL;
    double deadline = monotonic_seconds() + ABANDONED_SECONDS;
    while (monotonic_seconds() < deadline) {
        Event event = next_event(deadline);
        if (event.kind == QUIT) break;
        if (event.kind == INTERRUPT) return EXIT_BY_SIGNAL + event.signal;
        /* A sidecar that was restarted says "run" again. */
        if (event.kind != RUN || (assignment && strcmp(event.name, value_of(assignment, "name")) == 0)) continue;
        if (assignment) clear_away(shared, assignment);
        char *path = format("%s/%s.words", shared, event.name);
        assignment = read_words(path);
        free(path);
        Outcome outcome = run_attempt(shared, assignment, argv, true);
        if (outcome.pod_must_end) return outcome.code;
        deadline = monotonic_seconds() + ABANDONED_SECONDS;
    }
    return EXIT_SUCCESS;
}

int main(int count, char **words) {
    const char *mode = count > 1 ? words[1] : "";
    if (strcmp(mode, "install") == 0 && count == 3) {
        if (!install(words[2])) die(words[2]);
        return EXIT_SUCCESS;
    }
    if (strcmp(mode, "write") == 0 && value_of(words + 2, "folder"))
        return write_files(words + 2, STDERR_FILENO) ? EXIT_SUCCESS : EXIT_NOT_PREPARED;
    if (strcmp(mode, "discard") == 0) {
        for (int index = 2; index < count; index++) remove_tree(words[index]);
        return EXIT_SUCCESS;
    }

    int separator = 3;
    while (separator < count && strcmp(words[separator], "--") != 0) separator++;
    bool reused = strcmp(mode, "serve") == 0, has_command = separator + 1 < count;
    if (has_command) words[separator] = NULL;
    Words assignment = words + 3, argv = words + separator + 1;
    if (!has_command || !(reused || (strcmp(mode, "run") == 0 && value_of(assignment, "name") &&
                                     value_of(assignment, "folder") && value_of(assignment, "grace")))) {
        fputs(USAGE, stderr);
        return 2;
    }
    if (!open_channel(words[2])) return EXIT_BY_SIGNAL + SIGTERM;
    return reused ? serve(words[2], argv) : run_attempt(words[2], assignment, argv, false).code;
}
