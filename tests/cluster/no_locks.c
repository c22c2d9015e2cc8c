/* An LD_PRELOAD library. Locks on files under $NO_LOCKS_DIRECTORY fail with ENOLCK, as they do on
   NFS without a lock daemon. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int reject_lock(int descriptor) {
    char link[64], path[PATH_MAX] = {0};
    const char *directory = getenv("NO_LOCKS_DIRECTORY");
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    if (readlink(link, path, sizeof path - 1) < 0 || strncmp(path, directory, strlen(directory)))
        return 0;
    errno = ENOLCK;
    return 1;
}

int flock(int descriptor, int operation) {
    return reject_lock(descriptor) ? -1 : syscall(SYS_flock, descriptor, operation);
}

int fcntl(int descriptor, int command, ...) {
    va_list arguments;
    va_start(arguments, command);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    int is_lock = command == F_GETLK || command == F_SETLK || command == F_SETLKW;
    return is_lock && reject_lock(descriptor) ? -1 : syscall(SYS_fcntl, descriptor, command, argument);
}

int fcntl64(int descriptor, int command, ...) __attribute__((alias("fcntl")));
