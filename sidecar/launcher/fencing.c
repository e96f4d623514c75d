/* Keeps a force-deleted pod, which may still be running, out of the checkpoint folder of a later attempt.
 *
 * Beside the folder, FOLDER.attempts has a file N from the start of attempt N, and N.ended once its processes are gone.
 * A launcher that finds a higher number there kills its trainer. A new attempt waits for the earlier ones to end. If
 * one does not, its node is down or cut off from the storage. The folder is then replaced by a copy, so that the files
 * and folders which the lost trainer has open are no longer the ones in use.
 */
#include "launcher.h"

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WAIT_SECONDS 3

static long own_number(Words assignment) { return atol(strrchr(value_of(assignment, "name"), '.') + 1); }

static char *marker(Words assignment, long number, const char *ending) {
    return format("%s.attempts/%ld%s", value_of(assignment, "checkpoint"), number, ending);
}

static void mark(Words assignment, long number, const char *ending) {
    char *path = marker(assignment, number, ending);
    close(create_readable(path));
    free(path);
}

static bool has_ended(Words assignment, long number) {
    char *path = marker(assignment, number, ".ended");
    bool ended = access(path, F_OK) == 0;
    free(path);
    return ended;
}

/* The highest attempt that has started, of those below `limit`; 0 if there is none. */
static long highest_attempt(Words assignment, long limit) {
    char *path = format("%s.attempts", value_of(assignment, "checkpoint"));
    DIR *folder = opendir(path);
    free(path);
    long highest = 0;
    for (struct dirent *entry; folder && (entry = readdir(folder));)
        if (atol(entry->d_name) > highest && atol(entry->d_name) < limit) highest = atol(entry->d_name);
    if (folder) closedir(folder);
    return highest;
}

bool is_superseded(Words assignment) { return highest_attempt(assignment, LONG_MAX) > own_number(assignment); }

/* Where there is no room for a copy, or folders cannot be renamed, the trial goes on in the folder as it is. */
static void replace_by_copy(const char *folder, const char *lost) {
    char *copy = format("%s.copy", folder);
    remove_tree(copy);
    remove_tree(lost);
    if (copy_tree(folder, copy) && rename(folder, lost) == 0) {
        if (rename(copy, folder) == 0) remove_tree(lost);
        else rename(lost, folder);
    }
    remove_tree(copy);
    free(copy);
}

/* False if a later attempt has the folder already. */
bool claim_checkpoint(Words assignment) {
    const char *folder = value_of(assignment, "checkpoint");
    char *attempts = format("%s.attempts", folder), *lost = format("%s.lost", folder);
    make_folders(attempts);
    mark(assignment, own_number(assignment), "");
    bool claimed = !is_superseded(assignment);
    long earlier = claimed ? highest_attempt(assignment, own_number(assignment)) : 0;
    double deadline = monotonic_seconds() + WAIT_SECONDS;
    while (earlier && !has_ended(assignment, earlier) && monotonic_seconds() < deadline) usleep(20000);
    /* An earlier attempt may have died between the two renames of a replacement. */
    if (claimed && access(folder, F_OK) < 0) rename(lost, folder);
    if (earlier && !has_ended(assignment, earlier)) replace_by_copy(folder, lost);
    free(attempts);
    free(lost);
    return claimed;
}

void release_checkpoint(Words assignment) { mark(assignment, own_number(assignment), ".ended"); }
