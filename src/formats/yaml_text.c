#include "formats/yaml_text.h"

#include <stdlib.h>
#include <string.h>
#include <yaml.h>

enum { LONGEST_LIST = 4096 };

static const char *text_of(const yaml_node_t *node) {
    return node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
}

static bool is_null(const yaml_node_t *node) {
    const char *text = text_of(node);
    return text && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (!*text || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0);
}

static bool join_list(yaml_document_t *document, const yaml_node_t *list, char *text) {
    if (list->type != YAML_SEQUENCE_NODE)
        return false;
    size_t used = 0;
    for (const yaml_node_item_t *item = list->data.sequence.items.start;
         item < list->data.sequence.items.top; item++) {
        const char *next = text_of(yaml_document_get_node(document, *item));
        if (!next || used + strlen(next) + 2 > LONGEST_LIST)
            return false;
        used += (size_t)snprintf(text + used, LONGEST_LIST - used, used ? ",%s" : "%s", next);
    }
    return true;
}

static spx_status visit_pair(yaml_document_t *document, const yaml_node_pair_t *pair,
                             yaml_visitor *visit, void *context) {
    const char *name = text_of(yaml_document_get_node(document, pair->key));
    const yaml_node_t *value = yaml_document_get_node(document, pair->value);
    char list[LONGEST_LIST] = "";
    if (!name || (!text_of(value) && !join_list(document, value, list)))
        return FAIL(SPX_ERROR_INPUT,
                    "'%s' holds more than a value or a list; write each setting "
                    "as name: value, without indentation",
                    name ? name : "");
    return visit(context, name, is_null(value) ? NULL : text_of(value) ? text_of(value) : list);
}

static spx_status visit_document(const char *path, yaml_document_t *document, yaml_visitor *visit,
                                 void *context) {
    const yaml_node_t *root = yaml_document_get_root_node(document);
    if (is_null(root))
        return SPX_OK;
    if (root->type != YAML_MAPPING_NODE)
        return FAIL(SPX_ERROR_INPUT,
                    "%s, line %zu: this is not a list of settings; write each as name: value, with "
                    "a space after the colon",
                    path, root->start_mark.line + 1);
    for (const yaml_node_pair_t *pair = root->data.mapping.pairs.start;
         pair < root->data.mapping.pairs.top; pair++) {
        const spx_status status = visit_pair(document, pair, visit, context);
        if (status != SPX_OK)
            return FAIL(status, "%s, line %zu: %s", path,
                        yaml_document_get_node(document, pair->key)->start_mark.line + 1,
                        spx_last_error());
    }
    return SPX_OK;
}

static spx_status syntax_error(const char *path, const yaml_parser_t *parser, FILE *stream) {
    if (ferror(stream))
        return FAIL(SPX_ERROR_INPUT, "cannot read %s: %m", path);
    if (parser->error == YAML_READER_ERROR)
        return FAIL(SPX_ERROR_INPUT, "%s is not UTF-8 text (%s at byte %zu); save it as UTF-8",
                    path, parser->problem, parser->problem_offset);
    const bool lacks_colon = parser->problem && strstr(parser->problem, "expected ':'");
    const size_t number = (lacks_colon ? parser->context_mark : parser->problem_mark).line + 1;
    char line[256] = "";
    rewind(stream);
    for (size_t at = 1; at <= number && fgets(line, sizeof line, stream);)
        at += strchr(line, '\n') != NULL;
    return FAIL(SPX_ERROR_INPUT,
                "%s, line %zu, \"%.*s\": %s; write each setting as name: value, without tabs or "
                "indentation",
                path, number, (int)strcspn(line, "\r\n"), line,
                strstr(line, "\xc2\xa0") ? "it has a non-breaking space"
                : parser->problem        ? parser->problem
                                         : "out of memory");
}

spx_status yaml_read_flat(const char *path, yaml_visitor *visit, void *context) {
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return FAIL(SPX_ERROR_INPUT, "cannot read %s: %m; check the path", path);
    yaml_parser_t parser;
    spx_status status = yaml_parser_initialize(&parser) ? SPX_OK : OUT_OF_MEMORY();
    if (status == SPX_OK)
        yaml_parser_set_input_file(&parser, stream);
    for (bool more = true; more && status == SPX_OK;) {
        yaml_document_t document;
        if (!yaml_parser_load(&parser, &document)) {
            status = syntax_error(path, &parser, stream);
            break;
        }
        more = yaml_document_get_root_node(&document) != NULL;
        if (more)
            status = visit_document(path, &document, visit, context);
        yaml_document_delete(&document);
    }
    yaml_parser_delete(&parser);
    fclose(stream);
    return status;
}

void yaml_write_text(FILE *stream, const char *text) {
    fputc('"', stream);
    for (; *text; text++) {
        if (*text == '\n')
            fputs("\\n", stream);
        else if ((unsigned char)*text < ' ' || *text == '\x7f')
            fprintf(stream, "\\x%02x", *text);
        else
            fprintf(stream, *text == '"' || *text == '\\' ? "\\%c" : "%c", *text);
    }
    fputc('"', stream);
}

/* The length of the printable character at `bytes`, or 0. */
static int printable_length(const unsigned char *bytes) {
    if (bytes[0] < 0x80)
        return (bytes[0] >= ' ' && bytes[0] < 0x7f) || bytes[0] == '\t' || bytes[0] == '\n';
    const int length = bytes[0] >= 0xf8   ? 0
                       : bytes[0] >= 0xf0 ? 4
                       : bytes[0] >= 0xe0 ? 3
                       : bytes[0] >= 0xc0 ? 2
                                          : 0;
    uint32_t code = bytes[0] & (0x7fU >> length);
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    static const uint32_t least[] = {0, 0, 0xa0, 0x800, 0x10000};
    const bool reserved = (code >= 0xd800 && code < 0xe000) || code == 0xfffe || code == 0xffff;
    return code >= least[length] && code <= 0x10ffff && !reserved ? length : 0;
}

bool make_printable(char *text) {
    bool clean = true;
    while (*text) {
        const int length = printable_length((const unsigned char *)text);
        if (length == 0) {
            *text = '?';
            clean = false;
        }
        text += MAX(length, 1);
    }
    return clean;
}
