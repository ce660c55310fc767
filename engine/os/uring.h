#ifndef SIFTKV_ENGINE_OS_URING_H
#define SIFTKV_ENGINE_OS_URING_H

#include "engine/os/file_system.h"

/* The file system's read_many, on this thread's own ring. It reads nothing where io_uring is
 * refused, as it is in most containers. */
void siftkv_uring_read(struct read_request *requests, size_t count);

#endif
