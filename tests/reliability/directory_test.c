/* Real directories as administrators have them: lock files that get deleted, private stores, stores
 * of other users, parents that cannot be listed, and fresh disks. */
#include <fcntl.h>
#include <ftw.h>
#include <grp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/reliability/harness.h"

enum { OWNER = 60001, MEMBER = 60002, OWNER_GROUP = 60003, SHARED_GROUP = 60004 };

static char scratch[256];

static int enter_scratch(void **state)
{
    (void)state;
    const char *parent = getenv("TMPDIR");
    snprintf(scratch, sizeof scratch, "%s/siftkv-directory-XXXXXX", parent ? parent : "/tmp");
    umask(022);
    return mkdtemp(scratch) && chmod(scratch, 0755) == 0 ? chdir(scratch) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static int remove_tree(const char *path)
{
    return nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static int leave_scratch(void **state)
{
    (void)state;
    return chdir("/") == 0 ? remove_tree(scratch) : -1;
}

/* ---- Things to do to the store ---- */

static siftkv *open_store(const char *path, bool read_only)
{
    siftkv_options options = SIFTKV_OPTIONS_INIT;
    options.read_only = read_only;
    siftkv *db = NULL;
    MUST(siftkv_open(path, &options, &db));
    return db;
}

/* Leaves a file of every kind. */
static void load_value(const char *value)
{
    siftkv *db = open_store("store", false);
    siftkv_loader *loader = NULL;
    MUST(siftkv_loader_open(db, SIFTKV_LOAD_MERGE, &loader));
    MUST(siftkv_loader_add(loader, siftkv_text("key"), siftkv_text(value)));
    MUST(siftkv_loader_commit(loader));
    siftkv_loader_close(loader);
    MUST(siftkv_close(db));
}

static void load(void)
{
    load_value("first");
}

static void write_and_compact(void)
{
    siftkv *db = open_store("store", false);
    MUST(siftkv_put(db, siftkv_text("other"), siftkv_text("value")));
    MUST(siftkv_compact(db));
    MUST(siftkv_close(db));
}

static void back_up(void)
{
    siftkv *db = open_store("store", true);
    MUST(siftkv_backup(db, "copy"));
    MUST(siftkv_close(db));
}

static void lose_manifest_and_repair(void)
{
    assert_int_equal(unlink("store/siftkv.manifest") | unlink("store/siftkv.lock"), 0);
    assert_int_equal(truncate("store/siftkv.receipt", 5), 0);
    MUST(siftkv_repair("store", NULL, NULL, NULL));
    assert_int_equal(access("store/damaged", F_OK), 0);
}

static void require_first_value(const char *path)
{
    MUST(siftkv_verify(path, NULL, NULL, NULL));
    siftkv *db = open_store(path, true);
    siftkv_buffer value = {0};
    MUST(siftkv_get(db, siftkv_text("key"), &value));
    assert_string_equal(value.data, "first");
    siftkv_buffer_free(&value);
    MUST(siftkv_close(db));
}

/* Root would pass every check, so it becomes another user. Anyone else stays who they are. */
static void run_as(uid_t user, gid_t extra_group, void (*work)(void))
{
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        REQUIRE(geteuid() != 0 ||
                    (setgroups(1, &extra_group) == 0 &&
                     setgid(user == OWNER ? OWNER_GROUP : user) == 0 && setuid(user) == 0),
                "cannot become user %u", user);
        work();
        _exit(0);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

/* ---- Owners and modes of a whole tree ---- */

typedef struct {
    uid_t user;
    gid_t group;
    mode_t directory_mode, file_mode;
} access_rights;

static access_rights wanted;

static access_rights own_with_modes(mode_t directory_mode, mode_t file_mode)
{
    return (access_rights){geteuid(), getegid(), directory_mode, file_mode};
}

static int set_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)walk;
    return chown(path, wanted.user, wanted.group) |
           chmod(path, kind == FTW_D ? wanted.directory_mode : wanted.file_mode);
}

static int check_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)walk;
    mode_t mode = status->st_mode & 0777;
    REQUIRE(status->st_uid == wanted.user && status->st_gid == wanted.group &&
                mode == (kind == FTW_D ? wanted.directory_mode : wanted.file_mode),
            "%s belongs to %u:%u and has mode %o", path, status->st_uid, status->st_gid, mode);
    return 0;
}

static void set_tree(const char *path, access_rights rights)
{
    wanted = rights;
    assert_int_equal(nftw(path, set_entry, 4, FTW_PHYS), 0);
}

static void require_tree(const char *path, access_rights rights)
{
    wanted = rights;
    assert_int_equal(nftw(path, check_entry, 4, FTW_PHYS), 0);
}

/* Some containers have a root, but no other user to give files to. */
static void need_root(void)
{
    if (geteuid() != 0 || chown(".", OWNER, OWNER_GROUP) != 0) {
        skip();
    }
}

/* ---- Locks ---- */

static void require_locked(void)
{
    siftkv *second = NULL;
    EXPECT(SIFTKV_LOCKED, siftkv_open("store", NULL, &second));
    EXPECT(SIFTKV_LOCKED, siftkv_repair("store", NULL, NULL, NULL));
}

static void deleting_the_lock_file_lets_no_second_writer_in(void **state)
{
    (void)state;
    siftkv *db = open_store("store", false);
    for (size_t i = 0; i < 2; i++) {
        assert_int_equal(unlink("store/siftkv.lock"), 0);
        require_locked();
        MUST(siftkv_close(open_store("store", true)));
    }
    MUST(siftkv_close(db));
    write_and_compact();
}

static int lock_as_version_1_0(void)
{
    int file = open("store/siftkv.lock", O_RDWR | O_CLOEXEC);
    assert_true(file >= 0);
    if (fcntl(file, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0) {
        return file;
    }
    close(file);
    return -1;
}

static void writers_of_version_1_0_and_this_one_exclude_each_other(void **state)
{
    (void)state;
    siftkv *db = open_store("store", false);
    assert_int_equal(lock_as_version_1_0(), -1);
    MUST(siftkv_close(db));
    int held = lock_as_version_1_0();
    assert_true(held >= 0);
    require_locked();
    close(held);
}

static void the_users_own_flock_of_the_directory_is_no_obstacle(void **state)
{
    (void)state;
    siftkv *db = open_store("store", false);
    int directory = open("store", O_RDONLY | O_CLOEXEC);
    assert_int_equal(flock(directory, LOCK_EX | LOCK_NB), 0);
    MUST(siftkv_close(db));
    write_and_compact();
    close(directory);
}

/* The writer forks and dies without unlocking. Its child lives until `alive` is closed. */
static void a_forked_child_keeps_no_lock(void **state)
{
    (void)state;
    int alive[2];
    int started[2];
    char byte = 0;
    assert_int_equal(pipe(alive) | pipe(started), 0);
    fflush(NULL);
    pid_t writer = fork();
    if (writer == 0) {
        close(alive[1]);
        open_store("store", false);
        _exit(fork() == 0 && (write(started[1], "", 1) != 1 || read(alive[0], &byte, 1) != 0));
    }
    close(started[1]);
    assert_int_equal(read(started[0], &byte, 1), 1);
    assert_int_equal(waitpid(writer, NULL, 0), writer);
    write_and_compact();
    close(started[0]);
    close(alive[0]);
    close(alive[1]);
}

/* ---- Backups ---- */

static int remove_file(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    return kind == FTW_F ? remove_entry(path, status, kind, walk) : 0;
}

/* The new store's files have the names and sizes of the old one's. */
static void a_backup_holds_what_its_handle_sees_after_the_store_was_made_anew(void **state)
{
    (void)state;
    load();
    siftkv *db = open_store("store", true);
    assert_int_equal(nftw("store", remove_file, 4, FTW_PHYS), 0);
    load_value("other");
    MUST(siftkv_backup(db, "copy"));
    MUST(siftkv_close(db));
    require_first_value("copy");
}

static void a_backup_can_go_to_the_top_of_a_fresh_disk(void **state)
{
    (void)state;
    load();
    assert_int_equal(mkdir("copy", 0755) | mkdir("copy/lost+found", 0700), 0);
    back_up();
    require_first_value("copy");
    assert_int_equal(access("copy/lost+found", F_OK), 0);
}

/* ---- Permissions ---- */

static void load_and_back_up(void)
{
    load();
    back_up();
}

static void a_parent_need_not_be_listable(void **state)
{
    (void)state;
    assert_int_equal(chmod(".", 0333), 0);
    if (geteuid() == 0) {
        need_root();
    }
    run_as(MEMBER, MEMBER, load_and_back_up);
    assert_int_equal(chmod(".", 0755), 0);
    require_first_value("copy");
}

static void new_files_are_as_readable_as_the_store_whatever_the_umask(void **state)
{
    (void)state;
    const struct {
        mode_t umask, directory, file;
    } cases[] = {{0, 0700, 0600}, {0, 0755, 0640}, {0, 0700, 0644}, {077, 0700, 0664}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        describe_case("modes %o and %o", cases[i].directory, cases[i].file);
        access_rights rights = own_with_modes(cases[i].directory, cases[i].file);
        umask(cases[i].umask);
        load();
        set_tree("store", rights);
        write_and_compact();
        back_up();
        lose_manifest_and_repair();
        require_tree("store", rights);
        require_tree("copy", rights);
        assert_int_equal(remove_tree("store") | remove_tree("copy"), 0);
    }
}

static void a_chmod_of_an_open_store_holds(void **state)
{
    (void)state;
    siftkv *db = open_store("store", false);
    set_tree("store", own_with_modes(0755, 0600));
    MUST(siftkv_put(db, siftkv_text("key"), siftkv_text("value")));
    MUST(siftkv_flush(db));
    MUST(siftkv_close(db));
    require_tree("store", own_with_modes(0755, 0600));
}

static void a_private_store_stays_private_in_a_public_directory(void **state)
{
    (void)state;
    load();
    set_tree("store", own_with_modes(0700, 0644));
    assert_int_equal(mkdir("copy", 0755), 0);
    back_up();
    require_tree("copy", own_with_modes(0755, 0600));
    require_tree("store", own_with_modes(0700, 0644));
    require_first_value("copy");
}

static void root_gives_what_it_creates_to_the_stores_owner(void **state)
{
    (void)state;
    need_root();
    const access_rights owners = {OWNER, OWNER_GROUP, 0755, 0644};
    assert_int_equal(mkdir("store", 0755) | chown("store", OWNER, OWNER_GROUP), 0);
    void (*const jobs[])(void) = {load, write_and_compact, back_up, lose_manifest_and_repair};
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        describe_case("job %zu", i);
        jobs[i]();
        require_tree("store", owners);
        run_as(OWNER, OWNER_GROUP, write_and_compact);
    }
    require_tree("copy", owners);
}

static void a_group_can_share_a_store(void **state)
{
    (void)state;
    need_root();
    load();
    set_tree("store", (access_rights){OWNER, SHARED_GROUP, 0770, 0660});
    run_as(MEMBER, SHARED_GROUP, write_and_compact);
    run_as(OWNER, SHARED_GROUP, write_and_compact);
}

static void what_one_group_may_read_does_not_pass_to_another(void **state)
{
    (void)state;
    need_root();
    load();
    set_tree("store", (access_rights){OWNER, SHARED_GROUP, 0755, 0640});
    run_as(OWNER, OWNER_GROUP, write_and_compact);
    require_tree("store/siftkv.manifest", (access_rights){OWNER, OWNER_GROUP, 0, 0600});
}

#define SCRATCH_TEST(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(deleting_the_lock_file_lets_no_second_writer_in),
        SCRATCH_TEST(writers_of_version_1_0_and_this_one_exclude_each_other),
        SCRATCH_TEST(the_users_own_flock_of_the_directory_is_no_obstacle),
        SCRATCH_TEST(a_forked_child_keeps_no_lock),
        SCRATCH_TEST(a_backup_holds_what_its_handle_sees_after_the_store_was_made_anew),
        SCRATCH_TEST(a_backup_can_go_to_the_top_of_a_fresh_disk),
        SCRATCH_TEST(a_parent_need_not_be_listable),
        SCRATCH_TEST(new_files_are_as_readable_as_the_store_whatever_the_umask),
        SCRATCH_TEST(a_chmod_of_an_open_store_holds),
        SCRATCH_TEST(a_private_store_stays_private_in_a_public_directory),
        SCRATCH_TEST(root_gives_what_it_creates_to_the_stores_owner),
        SCRATCH_TEST(a_group_can_share_a_store),
        SCRATCH_TEST(what_one_group_may_read_does_not_pass_to_another),
    };
    return RUN_TESTS(tests);
}
