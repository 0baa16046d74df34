// Stands in for NVIDIA's driver: one device. Variables make it an older one.
#include <stdio.h>
#include <stdlib.h>

static int setting(const char *name, int usual) { return getenv(name) ? atoi(getenv(name)) : usual; }

int cuDriverGetVersion(int *version) { *version = setting("DRY_RUN_DRIVER", 13000); return 0; }
int cuDeviceGetCount(int *count) { *count = setting("DRY_RUN_DEVICES", 1); return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return 0; }
int cuDeviceGetName(char *name, int size, int device) { snprintf(name, size, "Stand-in GPU"); return 0; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { *bytes = 80ul << 30; return 0; }
int cuInit(unsigned flags) { return 0; }

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    int capability = setting("DRY_RUN_CAPABILITY", 90);
    *value = attribute == 75 ? capability / 10 : attribute == 76 ? capability % 10 : 0;
    return 0;
}
