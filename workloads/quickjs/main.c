/* Runs the scripts named on the command line in one context, and prints the value of each. */
#include "../read_file.h"
#include "quickjs.h"

int main(int argc, char **argv) {
    JSContext *context = JS_NewContext(JS_NewRuntime());
    for (int i = 1; i < argc; i++) {
        size_t size;
        char *source = read_file(argv[i], &size);
        JSValue value = JS_Eval(context, source, size, argv[i], JS_EVAL_TYPE_GLOBAL);
        int failed = JS_IsException(value);
        puts(JS_ToCString(context, failed ? JS_GetException(context) : value));
        if (failed) return 1;
    }
    return 0;
}
