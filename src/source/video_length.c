#include "source/video_length.h"

#include <stdlib.h>
#include <string.h>

/* A recorder that writes to a pipe cannot go back to fill in a length, and leaves all bits set. */
static bool is_avi_cut(const decoder *input) {
    uint8_t head[8];
    for (uint64_t place = 0;
         read_at(input, place, sizeof head, head) == SPX_OK && memcmp(head, "RIFF", 4) == 0;) {
        const uint64_t length = read_number(head + 4, 4, false);
        if (length == UINT32_MAX)
            return false;
        if (length + sizeof head > input->size - place)
            return true;
        place += sizeof head + length + length % 2;
    }
    return false;
}

/* Only the box of the frames counts, since phones append notes that are no boxes. A length of 1 is
 * followed by the real one, and 0 means the rest of the file. */
static bool is_mp4_cut(const decoder *input) {
    uint8_t head[16];
    for (uint64_t place = 0; read_at(input, place, sizeof head, head) == SPX_OK;) {
        const uint64_t brief = read_number(head, 4, true);
        const uint64_t length = brief == 1 ? read_number(head + 8, 8, true) : brief;
        if (length < 8 || length > input->size - place)
            return length >= 8 && memcmp(head + 4, "mdat", 4) == 0;
        place += length;
    }
    return false;
}

/* The bytes of a frame's samples, from a header such as "YUV4MPEG2 W64 H48 F25:1 C420p10". */
static uint64_t y4m_frame_bytes(const char *header) {
    const char *across = strstr(header, " W"), *down = strstr(header, " H");
    const char *colours = strstr(header, " C") ? strstr(header, " C") + 2 : "420";
    const uint64_t width = across ? strtoull(across + 2, NULL, 10) : 0;
    const uint64_t height = down ? strtoull(down + 2, NULL, 10) : 0;
    const bool is_grey = strncmp(colours, "mono", 4) == 0;
    if (strlen(colours) < 3)
        return 0;
    const uint64_t chroma_width = CEIL_DIV(width, colours[1] == '4'   ? 1U
                                                  : colours[1] == '2' ? 2U
                                                                      : 4U);
    const uint64_t chroma =
        is_grey ? 0 : 2 * chroma_width * CEIL_DIV(height, colours[2] == '0' ? 2U : 1U);
    const uint64_t planes = strncmp(colours, "444alpha", 8) == 0 ? 2 : 1;
    const bool is_deep = (is_grey || colours[3] == 'p') && strtol(colours + 4, NULL, 10) > 8;
    return (planes * width * height + chroma) * (is_deep ? 2 : 1);
}

/* The format lets a frame have a header of any length. So the file is called cut only if the last
 * frame starts where plain headers put it. */
static bool is_y4m_cut(const decoder *input) {
    static const char MARK[] = "FRAME\n";
    char header[HEAD_BYTES + 1] = "", last[sizeof MARK - 1];
    memcpy(header, input->head, HEAD_BYTES);
    const size_t start = strcspn(header, "\n") + 1;
    header[start - 1] = '\0';
    const uint64_t frame = y4m_frame_bytes(header) + sizeof last;
    const uint64_t rest = input->size > start && frame ? (input->size - start) % frame : 0;
    const size_t known = MIN(rest, sizeof last);
    return rest && read_at(input, input->size - rest, known, last) == SPX_OK &&
           memcmp(last, MARK, known) == 0;
}

bool is_video_cut(const decoder *input) {
    if (memcmp(input->head, "YUV4MPEG2 ", 10) == 0)
        return is_y4m_cut(input);
    return memcmp(input->head + 4, "ftyp", 4) == 0 ? is_mp4_cut(input) : is_avi_cut(input);
}
