#include "tests/reliability/forgery.h"

#include <stdlib.h>

#include "engine/catalog/manifest.h"
#include "tests/reliability/harness.h"

struct frame frame_at(const uint8_t *file, uint64_t offset)
{
    const uint8_t *header = file + offset;
    size_t size = load_fixed(header, sizeof(uint32_t));
    return (struct frame){.kind = header[sizeof(uint32_t)],
                          .payload = {header + FRAME_HEADER_SIZE, size},
                          .offset = offset,
                          .end = offset + FRAME_OVERHEAD + size};
}

static bool is_read_before_the_identity_is_known(frame_kind kind)
{
    return kind == FRAME_FOOTER || kind == FRAME_TAIL || kind == FRAME_LOG_HEADER ||
           kind == FRAME_MANIFEST;
}

uint8_t *sealed_copy(siftkv_slice file, uint64_t identity)
{
    uint8_t *bytes = copy_of(file.data, file.size);
    for (struct frame next = {0}; next.end + FRAME_OVERHEAD <= file.size;) {
        next = frame_at(bytes, next.end);
        if (next.end <= file.size) {
            bool is_anonymous = is_read_before_the_identity_is_known(next.kind);
            siftkv_frame_seal(bytes + next.offset, next.kind, next.payload.size,
                              is_anonymous ? NO_IDENTITY : identity, next.offset);
        }
    }
    return bytes;
}

static siftkv_status read_memory(const struct source *from, uint64_t offset, size_t size, void *to)
{
    copy_bytes(to, from->mapped + offset, size);
    return SIFTKV_OK;
}

struct source source_in_memory(const uint8_t *bytes, size_t size, uint64_t identity)
{
    return (struct source){
        .name = "memory", .size = size, .identity = identity, .mapped = bytes, .read = read_memory};
}

struct frame find_frame(disk *where, const char *path, frame_kind kind)
{
    siftkv_slice file = disk_get(where, path);
    struct frame found = {0};
    while (found.kind != kind) {
        REQUIRE(found.end < file.size, "%s has no frame of kind %d", path, kind);
        found = frame_at(file.data, found.end);
    }
    return found;
}

struct table_info footer_of(disk *where, const char *path)
{
    struct frame footer = find_frame(where, path, FRAME_FOOTER);
    struct decoder in = decoder_of(footer.payload);
    struct table_info info;
    MUST(siftkv_table_info_decode(&in, &(struct source){.name = path},
                                  (format_version)format_of(where, path), footer.offset, &info));
    REQUIRE(decoded_all(&in), "the footer of %s does not decode", path);
    return info;
}

struct view *decode_manifest(disk *where, const char *path)
{
    siftkv_slice bytes = disk_get(where, path);
    struct source from = source_in_memory(bytes.data, bytes.size, NO_IDENTITY);
    struct view *listed = NULL;
    MUST(siftkv_manifest_decode(&from, NULL, &listed));
    return listed;
}

uint64_t format_of(disk *where, const char *path)
{
    struct frame labelled = strstr(path, ".table") ? find_frame(where, path, FRAME_TAIL)
                                                   : frame_at(disk_get(where, path).data, 0);
    return load_fixed((const uint8_t *)labelled.payload.data + LABEL_SIZE - sizeof(uint32_t),
                      sizeof(uint32_t));
}

bool has_cut_table(const struct view *listed)
{
    for (size_t i = 0; i < listed->run_count; i++) {
        for (size_t j = 0; j < listed->runs[i].count; j++) {
            if (!part_is_whole(&listed->runs[i].parts[j])) {
                return true;
            }
        }
    }
    return false;
}

static uint64_t identity_of(disk *where, const char *path)
{
    if (strstr(path, ".table")) {
        struct table_info info = footer_of(where, path);
        return siftkv_file_identity(info.store_id, info.number);
    }
    if (strstr(path, ".wal")) {
        siftkv_slice file = disk_get(where, path);
        struct source from = source_in_memory(file.data, file.size, NO_IDENTITY);
        struct log_info info;
        MUST(siftkv_log_read_header(&from, &info));
        return siftkv_file_identity(info.store_id, info.number);
    }
    return NO_IDENTITY;
}

void forge_bytes(disk *where, const char *path, size_t offset, siftkv_slice bytes)
{
    siftkv_slice file = disk_get(where, path);
    REQUIRE(offset + bytes.size <= file.size, "%s is too short to forge", path);
    uint8_t *changed = copy_of(file.data, file.size);
    memcpy(changed + offset, bytes.data, bytes.size);
    uint8_t *sealed = sealed_copy((siftkv_slice){changed, file.size}, identity_of(where, path));
    disk_put(where, path, (siftkv_slice){sealed, file.size});
    free(changed);
    free(sealed);
}

void forge_table_info(disk *where, const char *path, const char *manifest,
                      const struct table_info *info)
{
    siftkv_buffer forged = {0};
    siftkv_table_info_encode(&(struct encoder){.buffer = &forged}, info);
    struct frame footer = find_frame(where, path, FRAME_FOOTER);
    REQUIRE(forged.size == footer.payload.size, "the forged footer has another size");
    siftkv_slice listing = disk_get(where, manifest);
    const char *copy = memmem(listing.data, listing.size, footer.payload.data, forged.size);
    REQUIRE(copy, "the manifest does not repeat the footer of %s", path);
    forge_bytes(where, manifest, (size_t)(copy - (const char *)listing.data),
                buffer_slice(&forged));
    forge_bytes(where, path, footer.offset + FRAME_HEADER_SIZE, buffer_slice(&forged));
    siftkv_buffer_free(&forged);
}
