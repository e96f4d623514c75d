/* The trainer's whole process tree. A signal to its group would miss torchrun's workers, which have their own. */
#include "launcher.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FREEZE_SECONDS 0.5

typedef struct {
    pid_t pid, parent;
    char state;
} Process;

static bool read_process(const char *pid, Process *process) {
    char *path = format("/proc/%s/stat", pid), line[256] = "";
    int file = open(path, O_RDONLY | O_CLOEXEC);
    free(path);
    if (file < 0) return false;
    /* "PID (NAME) STATE PARENT ...", where NAME may hold anything. */
    const char *after_name = read(file, line, sizeof line - 1) > 0 ? strrchr(line, ')') : NULL;
    close(file);
    process->pid = atoi(pid);
    return after_name && sscanf(after_name, ") %c %d", &process->state, &process->parent) == 2;
}

/* The launcher is a subreaper, so this includes processes whose parents have exited. The caller frees the list. */
static Process *descendants(size_t *found) {
    Process *all = NULL;
    size_t count = 0;
    DIR *folder = opendir("/proc");
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        if (!(all = reallocarray(all, count + 1, sizeof *all))) die("out of memory");
        count += atoi(entry->d_name) > 0 && read_process(entry->d_name, &all[count]);
    }
    if (folder) closedir(folder);
    /* Breadth first, moving each one that is found to the front. */
    *found = 0;
    pid_t monitor = warm_monitor();
    for (size_t next = 0; next <= *found; next++) {
        pid_t parent = next ? all[next - 1].pid : getpid();
        for (size_t index = *found; index < count; index++) {
            Process candidate = all[index];
            bool is_warm = next == 0 && monitor && candidate.parent == monitor;
            if (candidate.parent == parent || is_warm) all[index] = all[*found], all[(*found)++] = candidate;
        }
    }
    return all;
}

/* Returns how many of them were neither stopped nor dead. */
static size_t signal_all(int number) {
    size_t count, running = 0;
    Process *processes = descendants(&count);
    for (size_t index = 0; index < count; index++) {
        kill(processes[index].pid, number);
        running += !strchr("TtZX", processes[index].state);
    }
    free(processes);
    return running;
}

void signal_descendants(int number) { signal_all(number); }

/* A process stops only once it has left its system call, so none is then in the middle of a write or a close. */
bool freeze_descendants(void) {
    for (double deadline = monotonic_seconds() + FREEZE_SECONDS; signal_all(SIGSTOP); usleep(500))
        if (monotonic_seconds() > deadline) return false;
    return true;
}

static int write_open_files_of(pid_t pid, FILE *answer, const char *prefix) {
    char *path = format("/proc/%d/fd", pid);
    DIR *files = opendir(path);
    free(path);
    if (!files) return errno == ENOENT || errno == ESRCH ? 0 : -1;
    int count = 0;
    for (struct dirent *entry; (entry = readdir(files));) {
        char target[PATH_MAX] = "";
        struct stat link;
        if (readlinkat(dirfd(files), entry->d_name, target, sizeof target - 1) < 0) continue;
        if (strncmp(target, prefix, strlen(prefix)) != 0) continue;
        /* The link's own permissions say how the file was opened. */
        if (fstatat(dirfd(files), entry->d_name, &link, AT_SYMLINK_NOFOLLOW) < 0 || !(link.st_mode & S_IWUSR)) continue;
        if (answer) fprintf(answer, "%s%c", target + strlen(prefix), '\0');
        count++;
    }
    closedir(files);
    return count;
}

/* The files below `folder` that are open for writing, to `answer` if given. Returns their number, or -1 if unknown. */
int write_open_files(FILE *answer, const char *folder) {
    char resolved[PATH_MAX];
    if (!realpath(folder, resolved)) return errno == ENOENT ? 0 : -1;
    char *prefix = format("%s/", resolved);
    size_t count;
    int total = 0;
    Process *processes = descendants(&count);
    for (size_t index = 0; index < count && total >= 0; index++) {
        int open = strchr("ZX", processes[index].state) ? 0 : write_open_files_of(processes[index].pid, answer, prefix);
        total = open < 0 ? -1 : total + open;
    }
    free(processes);
    free(prefix);
    return total;
}
