/* Unloads ./plugin.so while a thread that has used it lives. Then that thread ends, and the process
 * forks: neither may call into the plugin. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_barrier_t in_step;
static union {
    void *address;
    void (*call)(void);
} look_up;

static void *use_plugin_and_outlive_it(void *unused)
{
    look_up.call();
    pthread_barrier_wait(&in_step);
    pthread_barrier_wait(&in_step);
    return unused;
}

int main(void)
{
    void *const plugin = dlopen("./plugin.so", RTLD_NOW);
    look_up.address = plugin != NULL ? dlsym(plugin, "plugin_look_up") : NULL;
    pthread_t thread;
    if (look_up.address == NULL || pthread_barrier_init(&in_step, NULL, 2) != 0 ||
        pthread_create(&thread, NULL, use_plugin_and_outlive_it, NULL) != 0) {
        return 1;
    }
    pthread_barrier_wait(&in_step);
    if (dlclose(plugin) != 0 || dlopen("./plugin.so", RTLD_NOW | RTLD_NOLOAD) != NULL) {
        puts("the plugin is still loaded");
    }
    pthread_barrier_wait(&in_step);
    pthread_join(thread, NULL);

    if (fork() == 0) {
        _exit(0);
    }
    int status = 1;
    wait(&status);
    return status != 0;
}
