/* Reads an assignment, and applies it to the trainer's argv and environment. */
#include "launcher.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void die(const char *what) {
    dprintf(STDERR_FILENO, "kubesweep: %s: %m\n", what);
    _exit(EXIT_NOT_PREPARED);
}

char *format(const char *pattern, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, pattern);
    if (vasprintf(&text, pattern, arguments) < 0) die("out of memory");
    va_end(arguments);
    return text;
}

/* The value of the next word with this key, after which `words` points past it. */
const char *next_value(Words *words, const char *key) {
    size_t length = strlen(key);
    while (**words) {
        const char *word = *(*words)++;
        if (strncmp(word, key, length) == 0 && word[length] == '=') return word + length + 1;
    }
    return NULL;
}

const char *value_of(Words words, const char *key) { return next_value(&words, key); }

/* The list takes ownership of `word`. Appending NULL only makes sure that the list exists. */
static char **append(char **words, size_t *count, char *word) {
    if (!(words = reallocarray(words, *count + 2, sizeof *words))) die("out of memory");
    if (word) words[(*count)++] = word;
    words[*count] = NULL;
    return words;
}

void free_words(char **words) {
    for (char **word = words; *word; word++) free(*word);
    free(words);
}

char **read_words(const char *path) {
    FILE *file = fopen(path, "re");
    if (!file) die(path);
    char **words = NULL, *word = NULL;
    size_t count = 0, capacity = 0;
    while (getdelim(&word, &capacity, '\0', file) > 0) words = append(words, &count, format("%s", word));
    free(word);
    fclose(file);
    return append(words, &count, NULL);
}

/* In one pass, so that a value which looks like a placeholder stays as it is. The same as placeholders.py. */
static char *substitute(Words assignment, const char *text) {
    char *result;
    size_t size;
    FILE *stream = open_memstream(&result, &size);
    if (!stream) die("out of memory");
    while (*text) {
        const char *placeholder = NULL;
        Words rest = assignment;
        while (*text == '$' && (placeholder = next_value(&rest, "replace")))
            if (strncmp(text, placeholder, strlen(placeholder)) == 0) break;
        if (placeholder) {
            fputs(next_value(&rest, "with"), stream);
            text += strlen(placeholder);
        } else {
            fputc(*text++, stream);
        }
    }
    fclose(stream);
    return result;
}

static bool is_dropped(Words assignment, long index) {
    for (const char *dropped; (dropped = next_value(&assignment, "drop"));)
        if (atol(dropped) == index) return true;
    return false;
}

char **arguments_for(Words assignment, Words argv) {
    char **arguments = NULL;
    size_t count = 0;
    for (long index = 0; argv[index]; index++) {
        Words rest = assignment;
        for (const char *inserted; (inserted = next_value(&rest, "insert"));)
            if (atol(inserted) == index) arguments = append(arguments, &count, format("%s", strchr(inserted, '=') + 1));
        if (!is_dropped(assignment, index)) arguments = append(arguments, &count, substitute(assignment, argv[index]));
    }
    return append(arguments, &count, NULL);
}

/* Takes ownership of `arguments`. `checkpoint` is NULL if there is nothing to resume from. */
char **with_resume_arguments(char **arguments, Words assignment, const char *checkpoint) {
    if (!checkpoint) return arguments;
    char *replacement[] = {format("replace=%s", value_of(assignment, "last")), format("with=%s", checkpoint), NULL};
    size_t count = 0;
    while (arguments[count]) count++;
    for (const char *argument; (argument = next_value(&assignment, "resume"));)
        arguments = append(arguments, &count, substitute(replacement, argument));
    free(replacement[0]);
    free(replacement[1]);
    return arguments;
}

static bool is_overridden(Words assignment, const char *variable) {
    for (const char *setting; (setting = next_value(&assignment, "set"));)
        if (strncmp(setting, variable, strcspn(variable, "=") + 1) == 0) return true;
    return false;
}

char **environment_for(Words assignment) {
    char **variables = NULL;
    size_t count = 0;
    for (char **variable = environ; *variable; variable++)
        if (!is_overridden(assignment, *variable))
            variables = append(variables, &count, substitute(assignment, *variable));
    for (const char *setting; (setting = next_value(&assignment, "set"));)
        variables = append(variables, &count, format("%s", setting));
    return append(variables, &count, NULL);
}
