/* floor CGROUP: the least that an orderly stop can do. Freeze, SIGTERM each, thaw, wait. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int open_or_exit(const char *file, int flags) {
    int fd = open(file, flags);
    if (fd < 0) {
        perror(file);
        exit(1);
    }
    return fd;
}

/* Re-reads, because the kernel spaces out its notifications for this file by 10 ms or so. */
static void await(int events, const char *line) {
    for (;;) {
        char text[128] = {0};
        if (pread(events, text, sizeof text - 1, 0) < 0) exit(1);
        if (strstr(text, line)) return;
        usleep(100);
    }
}

int main(int argc, char **argv) {
    if (argc != 2 || chdir(argv[1]) < 0) return 64;
    int freeze = open_or_exit("cgroup.freeze", O_WRONLY);
    int events = open_or_exit("cgroup.events", O_RDONLY);

    if (write(freeze, "1", 1) < 0) return 1;
    await(events, "frozen 1");
    FILE *procs = fdopen(open_or_exit("cgroup.procs", O_RDONLY), "r");
    for (int pid; fscanf(procs, "%d", &pid) == 1;)
        if (pid > 1) kill(pid, SIGTERM);
    if (write(freeze, "0", 1) < 0) return 1;
    await(events, "populated 0");
}
