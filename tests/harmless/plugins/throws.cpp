// Throws and catches, and sees that libgcc did the unwinding.
#include <cstring>
#include <dlfcn.h>
#include <stdexcept>
#include <unwind.h>

extern "C" int plugin()
{
    try {
        throw std::runtime_error("thrown");
    } catch (const std::exception &) {
        Dl_info unwinder;
        dladdr(reinterpret_cast<void *>(_Unwind_RaiseException), &unwinder);
        return std::strstr(unwinder.dli_fname, "libgcc") ? 100 : 0;
    }
}
