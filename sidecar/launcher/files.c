/* Writes an assignment's trial.files. The operator has checked their names and filled in their placeholders. */
#include "launcher.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool write_file(char *path, size_t folder_length, const char *text) {
    for (char *slash = path + folder_length; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (mkdir(path, 0777) < 0 && errno != EEXIST) return false;
    }
    FILE *file = fopen(path, "we");
    if (!file) return false;
    bool written = fputs(text, file) >= 0;
    return fclose(file) == 0 && written;
}

bool write_files(Words assignment, int errors) {
    const char *folder = value_of(assignment, "folder");
    /* On the other nodes of a trial, an init container does this as another user than the trainer. */
    mode_t mask = umask(0);
    bool written = true;
    for (const char *name; written && (name = next_value(&assignment, "file"));) {
        char *path = format("%s/%s", folder, name);
        written = write_file(path, strlen(folder), next_value(&assignment, "text"));
        if (!written) dprintf(errors, "kubesweep: cannot write %s: %m; check the node's disk space\n", path);
        free(path);
    }
    umask(mask);
    return written;
}
