#include "loader/module_list.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

static atomic_bool has_visited;
static atomic_bool stops;

static int linger(struct dl_phdr_info *module, size_t bytes, void *data)
{
    (void)module, (void)bytes, (void)data;
    has_visited = true;
    usleep(200);
    return 1;
}

static void *keep_visiting(void *unused)
{
    while (!stops)
        sb_visit_modules(linger, NULL);
    return unused;
}

static void a_child_can_go_through_the_list_that_its_parent_was_in(void **state)
{
    (void)state;
    pthread_t thread;
    sb_module_list_prepare();
    assert_int_equal(pthread_create(&thread, NULL, keep_visiting, NULL), 0);
    while (!has_visited)
        usleep(100);
    int status = 0;
    for (int i = 0; i < 20 && !status; i++) {
        if (fork() == 0) {
            alarm(10);
            _exit(sb_visit_modules(linger, NULL) != 1);
        }
        assert_true(wait(&status) > 0);
    }
    stops = true;
    pthread_join(thread, NULL);
    assert_int_equal(status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_child_can_go_through_the_list_that_its_parent_was_in),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
