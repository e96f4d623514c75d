/* Carries out the requests with which the sidecar pauses a trainer. The sidecar decides; see its pausing.py.
 *
 * A request is list, open, freeze, thaw or kill, then a dot and any text. Its answer is words that each end in a zero
 * byte: the request, the results, and then "done" or an error message.
 */
#include "launcher.h"

#include <errno.h>
#include <ftw.h>
#include <linux/magic.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statfs.h>

/* As MAX_FILES in pausing.py. */
#define MAX_FILES 10000
/* A sidecar that dies between freeze and thaw must not leave the trainer stopped. */
#define FROZEN_SECONDS 10

static double thaw_at = INFINITY;

static struct {
    FILE *answer;
    size_t prefix, files;
} listing;

static int write_entry(const char *path, const struct stat *status, int type, struct FTW *position) {
    if (type == FTW_DNR || ++listing.files > MAX_FILES) {
        errno = type == FTW_DNR ? EACCES : E2BIG;
        return 1;
    }
    if (position->level == 0 || type == FTW_NS) return 0;
    if (type == FTW_D) {
        fprintf(listing.answer, "0 0 0 %s/%c", path + listing.prefix, '\0');
        return 0;
    }
    long long changed = status->st_ctim.tv_sec * 1000000000LL + status->st_ctim.tv_nsec;
    fprintf(listing.answer, "%lld %lld %llu %s%c", (long long)status->st_size, changed,
            (unsigned long long)status->st_ino, path + listing.prefix, '\0');
    return 0;
}

/* Keras removes its backup folder when training ends, so a missing folder is an empty one. */
static bool write_listing(FILE *answer, const char *folder) {
    listing = (typeof(listing)){.answer = answer, .prefix = strlen(folder) + 1};
    return nftw(folder, write_entry, 32, FTW_PHYS) == 0 || (errno == ENOENT && listing.files == 0);
}

static void thaw(void) {
    signal_descendants(SIGCONT);
    thaw_at = INFINITY;
}

void thaw_if_abandoned(void) {
    if (monotonic_seconds() >= thaw_at) thaw();
}

static bool is(const char *request, const char *verb) { return strncmp(request, verb, strlen(verb)) == 0; }

static bool carry_out(const char *request, const char *folder, FILE *answer) {
    errno = EAGAIN;
    if (is(request, "freeze")) {
        thaw_at = monotonic_seconds() + FROZEN_SECONDS;
        return freeze_descendants();
    }
    /* A trainer that was thawed meanwhile may have begun its next save. */
    if (is(request, "kill")) return thaw_at < INFINITY;
    if (is(request, "thaw")) return thaw(), true;
    return folder && (is(request, "open") ? write_open_files(answer, folder) >= 0 : write_listing(answer, folder));
}

static bool write_answer(const char *stem, const char *ending, const char *request, const char *folder) {
    char *path = format("%s.%s", stem, ending), *partial = format("%s.partial", path);
    FILE *answer = fdopen(create_readable(partial), "a");
    bool done = false;
    if (answer) {
        fprintf(answer, "%s%c", request, '\0');
        done = carry_out(request, folder, answer);
        fprintf(answer, "%s%c", done ? "done" : errno == E2BIG ? "it holds too many files" : strerror(errno), '\0');
        done = fclose(answer) == 0 && rename(partial, path) == 0 && done;
    }
    free(partial);
    free(path);
    return done;
}

/* A FUSE file system, as every bucket mount is, may show a file before or after it is really stored. */
void write_initial_listing(const char *stem, const char *folder) {
    struct statfs system;
    if (statfs(folder, &system) == 0 && system.f_type != FUSE_SUPER_MAGIC)
        write_answer(stem, "initial", "initial", folder);
}

/* True if the trainer is to be killed now. */
bool answer_request(const char *stem, const char *request, const char *folder) {
    bool to_kill = write_answer(stem, "answer", request, folder) && is(request, "kill");
    if (to_kill) thaw_at = INFINITY;
    wake_sidecar();
    return to_kill;
}
