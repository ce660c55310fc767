#include "sst/base/bytes.h"

siftkv_slice siftkv_text(const char *text)
{
    return (siftkv_slice){text, text ? strlen(text) : 0};
}

siftkv_status siftkv_buffer_grow(siftkv_buffer *buffer, size_t capacity)
{
    enum { SMALLEST_CAPACITY = 64 };
    capacity = MAX(capacity, buffer->capacity + buffer->capacity / 2 + SMALLEST_CAPACITY);
    char *const data = siftkv_allocator->reallocate(buffer->data, capacity);
    if (!data) {
        return FAIL_NO_MEMORY();
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return SIFTKV_OK;
}

siftkv_status siftkv_buffer_assign(siftkv_buffer *buffer, siftkv_slice bytes)
{
    TRY(buffer_reserve(buffer, bytes.size));
    if (bytes.size > 0) {
        memmove(buffer->data, bytes.data, bytes.size);
    }
    buffer->size = bytes.size;
    buffer->data[bytes.size] = '\0';
    return SIFTKV_OK;
}

void siftkv_buffer_free(siftkv_buffer *buffer)
{
    if (buffer) {
        siftkv_release(buffer->data);
        *buffer = (siftkv_buffer){0};
    }
}

siftkv_status siftkv_buffer_assign_prefix_end(siftkv_buffer *buffer, siftkv_slice prefix)
{
    while (prefix.size > 0 && ((const uint8_t *)prefix.data)[prefix.size - 1] == UINT8_MAX) {
        prefix.size--;
    }
    if (prefix.size == 0) {
        return SIFTKV_END;
    }
    TRY(siftkv_buffer_assign(buffer, prefix));
    buffer_end(buffer)[-1]++;
    return SIFTKV_OK;
}
