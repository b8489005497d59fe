#include "cli/common/screen.h"

#include "support/clock.h"
#include "support/memory.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#define DEFAULT_LINES 24

/* The alternate screen, with no cursor and no wrapping at the margin. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"
#define HOME "\033[H"
#define CLEAR_LINE "\033[2K"
#define CLEAR_BELOW "\033[J"

static struct termios original_modes;
static bool reads_keys;
static volatile sig_atomic_t is_open;
static volatile sig_atomic_t has_changed;

static void switch_to(const char *codes, const struct termios *modes)
{
    if (reads_keys)
        tcsetattr(STDIN_FILENO, TCSANOW, modes);
    (void)!write(STDOUT_FILENO, codes, strlen(codes));
}

static void enter(void)
{
    struct termios modes = original_modes;
    modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    modes.c_cc[VMIN] = 1;
    switch_to(ENTER, &modes);
}

/* An analysis can take long, so a signal is not left for the main loop to notice. */
static void on_signal(int number)
{
    int saved_errno = errno;
    if (number != SIGWINCH) {
        struct sigaction ours;
        if (is_open)
            switch_to(LEAVE, &original_modes);
        sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, &ours);
        raise(number);
        /* Only a stop comes back. */
        sigaction(number, &ours, NULL);
        if (is_open)
            enter();
    }
    has_changed = true;
    errno = saved_errno;
}

void sb_screen_open(void)
{
    static const int signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH};
    reads_keys = tcgetattr(STDIN_FILENO, &original_modes) == 0;
    for (size_t i = 0; i < SB_LENGTH(signals); i++) {
        struct sigaction before;
        struct sigaction ours = {.sa_handler = on_signal, .sa_flags = SA_NODEFER | SA_RESTART};
        if (sigaction(signals[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(signals[i], &ours, NULL);
    }
    atexit(sb_screen_close);
    is_open = true;
    enter();
}

void sb_screen_close(void)
{
    if (is_open)
        switch_to(LEAVE, &original_modes);
    is_open = false;
}

static struct winsize window_size(void)
{
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    return size;
}

size_t sb_screen_lines(void)
{
    size_t lines = window_size().ws_row;
    return lines ? lines : DEFAULT_LINES;
}

size_t sb_screen_columns(void)
{
    return window_size().ws_col;
}

void sb_screen_show(const char *text)
{
    size_t lines = sb_screen_lines();
    fputs(HOME, stdout);
    for (size_t line = 0; *text && line < lines; line++) {
        size_t length = strcspn(text, "\n");
        printf(CLEAR_LINE "%.*s%s", (int)length, text, line + 1 < lines ? "\n" : "");
        text += length + (text[length] != '\0');
    }
    fputs(CLEAR_BELOW, stdout);
    fflush(stdout);
}

enum sb_screen_event sb_screen_wait(uint64_t deadline_ns)
{
    do {
        if (has_changed) {
            has_changed = false;
            return SB_SCREEN_CHANGED;
        }
        struct pollfd keys = {reads_keys ? STDIN_FILENO : -1, POLLIN, 0};
        char key = 0;
        if (poll(&keys, 1, sb_ms_until(deadline_ns)) > 0 &&
            (read(STDIN_FILENO, &key, 1) <= 0 || key == 'q'))
            return SB_SCREEN_QUIT;
    } while (sb_clock_now_ns() < deadline_ns);
    return SB_SCREEN_TIME_IS_UP;
}
