# A namespace for deskglove's desktops. Whoever holds the Role can operate every pod in it, so keep nothing else there.
apiVersion: v1
kind: Namespace
metadata:
  name: "NAMESPACE"
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# For a server that runs in the cluster, or in CI. Desktops do not use it.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: deskglove
  namespace: "NAMESPACE"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: deskglove
  namespace: "NAMESPACE"
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, delete]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, get, update]
  # Only so that `deskglove doctor` can tell whether it is there.
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    resourceNames: [deskglove-closed]
    verbs: [get]
---
# Add your users or groups to the subjects.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: deskglove
  namespace: "NAMESPACE"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: deskglove
subjects:
  - kind: ServiceAccount
    name: deskglove
    namespace: "NAMESPACE"
---
# Nothing reaches a desktop, and it reaches nothing. The exec stream does not pass the pod's network.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: deskglove-closed
  namespace: "NAMESPACE"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/managed-by: deskglove
  policyTypes: [Ingress, Egress]
---
# With `network = true`, a desktop reaches the cluster's DNS and public IPv4 addresses. Add what else yours must.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: deskglove-internet
  namespace: "NAMESPACE"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/managed-by: deskglove
      deskglove/network: "true"
  policyTypes: [Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: kube-system
      ports:
        - { protocol: UDP, port: 53 }
        - { protocol: TCP, port: 53 }
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
