/* cuSOLVER's dense solvers, as torch calls them. Each reports success, and asks for next to no workspace. */
#include "runtime.h"

#define LIBRARY "libcusolver."

HANDLE(cusolverDnCreate, cusolverDnDestroy, cusolverDnSetStream, cusolverDnGetStream)

#define SETTINGS(kind) \
    CREATES(cusolverDnCreate##kind, word) \
    DESTROYS(cusolverDnDestroy##kind)
SETTINGS(GesvdjInfo)
SETTINGS(Params)
SETTINGS(SyevjInfo)
NO_EFFECT(cusolverDnXgesvdjSetMaxSweeps)
NO_EFFECT(cusolverDnXgesvdjSetSortEig)
NO_EFFECT(cusolverDnXgesvdjSetTolerance)
NO_EFFECT(cusolverDnXsyevjSetSortEig)

/* The numbers are positions among the arguments (cusolverDn.h): of the status, of the batch's size where
 * there is one, and of the workspace's size in the call that asks for it. */
#define SOLVES(name, status, batch) \
    COMPUTES_AND(cusolverDn##name, status, report_success(argument[status], batch ? (int)argument[batch] : 1))
#define WITH_WORKSPACE(name, status, batch, size) \
    SOLVES(name, status, batch) \
    GIVES(cusolverDn##name##_bufferSize, size, int, 1)
#define WITH_TWO_WORKSPACES(name, status, batch, size) \
    SOLVES(name, status, batch) \
    GIVES(cusolverDn##name##_bufferSize, size, size_t, *(size_t *)argument[size + 1] = 8)
#define IN_FOUR_TYPES(FORM, real, complex, ...) \
    FORM(S##real, __VA_ARGS__) \
    FORM(D##real, __VA_ARGS__) \
    FORM(C##complex, __VA_ARGS__) \
    FORM(Z##complex, __VA_ARGS__)

IN_FOUR_TYPES(SOLVES, getrs, getrs, 9, 0)
IN_FOUR_TYPES(SOLVES, potrfBatched, potrfBatched, 5, 6)
IN_FOUR_TYPES(SOLVES, potrs, potrs, 8, 0)
IN_FOUR_TYPES(SOLVES, potrsBatched, potrsBatched, 8, 0)
IN_FOUR_TYPES(WITH_WORKSPACE, geqrf, geqrf, 8, 0, 5)
IN_FOUR_TYPES(WITH_WORKSPACE, gesvd, gesvd, 15, 0, 3)
IN_FOUR_TYPES(WITH_WORKSPACE, gesvdaStridedBatched, gesvdaStridedBatched, 18, 20, 16)
IN_FOUR_TYPES(WITH_WORKSPACE, gesvdj, gesvdj, 14, 0, 12)
IN_FOUR_TYPES(WITH_WORKSPACE, gesvdjBatched, gesvdjBatched, 13, 15, 11)
IN_FOUR_TYPES(WITH_WORKSPACE, getrf, getrf, 7, 0, 5)
IN_FOUR_TYPES(WITH_WORKSPACE, orgqr, ungqr, 9, 0, 7)
IN_FOUR_TYPES(WITH_WORKSPACE, ormqr, unmqr, 13, 0, 11)
IN_FOUR_TYPES(WITH_WORKSPACE, potrf, potrf, 7, 0, 5)
IN_FOUR_TYPES(WITH_WORKSPACE, syevd, heevd, 9, 0, 7)
IN_FOUR_TYPES(WITH_WORKSPACE, syevj, heevj, 9, 0, 7)
IN_FOUR_TYPES(WITH_WORKSPACE, syevjBatched, heevjBatched, 9, 11, 7)
IN_FOUR_TYPES(WITH_WORKSPACE, sytrf, sytrf, 8, 0, 4)
SOLVES(Xpotrs, 11, 0)
WITH_TWO_WORKSPACES(Xgeev, 21, 0, 17)
WITH_TWO_WORKSPACES(Xgeqrf, 14, 0, 10)
WITH_TWO_WORKSPACES(Xpotrf, 12, 0, 8)
WITH_TWO_WORKSPACES(XsyevBatched, 15, 16, 11)
WITH_TWO_WORKSPACES(Xsyevd, 15, 0, 11)
WITH_TWO_WORKSPACES(Xsytrs, 15, 0, 11)

/* bitsandbytes and torch's solvers make a handle of cuSPARSE, which they seldom use. */
HANDLE(cusparseCreate, cusparseDestroy, cusparseSetStream, cusparseGetStream)
